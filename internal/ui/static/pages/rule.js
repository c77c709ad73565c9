// @ts-nocheck
import { form, submitButton } from "../actions.js";
import { call, get, getAll, path, post, withQuery } from "../api.js";
import { clauses } from "../clauses.js";
import { h, show } from "../dom.js";
import { sentence } from "../format.js";
import { jsonView } from "../json.js";
import { badge, card, empty, heading, linkButton, notice, problem, to, toast } from "../parts.js";
import { backtest } from "./backtest.js";
import { deleteButton, origin, remarks } from "./definition.js";
import { ruleForm } from "./rule-form.js";
import { samplePicker } from "./sample.js";

const typingPause = 150;

export async function rule(visit) {
  const { name, query, me, signal } = visit;
  const [workflows, stored] = await Promise.all([getAll("v1/workflows", signal), name ? get(path`v1/rules/${name}`, signal) : undefined]);
  const top = heading({
    parent: ["Rules", "#/rules"], title: name || "New rule", about: stored ? origin(stored) : "Each clause is tried on an event as you type. Nothing runs until you save.",
    actions: stored && [
      linkButton("Its matches", withQuery("#/audit", { rule: name })), linkButton("Its runs", withQuery("#/runs", { rule: name })),
      !stored.file && deleteButton(visit, "rule", stored)],
  });
  if (!stored && !workflows.length) {
    return [top, card(null, empty("A rule needs a workflow to run", "Add one first; the example takes a few seconds.", linkButton("New workflow", "#/new-workflow", true)))];
  }
  const firstTopic = me.topics.find((topic) => topic.read && !topic.built_in)?.name;
  const belowCondition = h("div.when-narrow"); // where the other column is out of sight
  const fields = ruleForm(stored ?? { topic: query.topic ?? firstTopic, run: query.workflow }, { isNew: !stored, me, workflows, belowCondition });
  const verdict = h("span", { "aria-live": "polite" }), findings = h("div.stack"), elsewhere = h("div.outcome");
  const sample = samplePicker(me, query.message_id, signal, checkSoon);
  let timer, checks = 0;

  function checkSoon() {
    clearTimeout(timer);
    timer = setTimeout(check, typingPause);
  }

  async function check() {
    const turn = ++checks;
    try {
      await sample.follow(fields.definition().topic);
      const { topic, match } = fields.definition(), source = fields.text();
      const preview = await post("v1/previews", { match, rule: topic && source, ...sample.read() }, signal);
      if (turn !== checks || source !== fields.text()) return;
      show(elsewhere, fields.complain(source, preview.rule_mistakes ?? [], preview.mistake).map(problem));
      show(verdict, preview.clause && (preview.clause.held ? badge("matches") : badge("does not match", "bad")));
      show(belowCondition, preview.clause && clauses(preview.clause));
      show(findings, findingsOf(preview, match));
    } catch (error) {
      if (turn === checks && !signal.aborted) show(verdict), show(findings, problem(error));
    }
  }

  async function save() {
    if (stored?.file) return;
    const body = fields.text();
    const saved = await (stored ? call("PUT", path`v1/rules/${name}`, { body }) : post("v1/rules", body)).catch((error) => {
      if (error.status === 409 && !stored) throw new Error("There is already a rule of that name.");
      throw error.mistakes.length ? new Error(`Not saved: ${error.mistakes[0].message}`) : error;
    });
    toast(`Saved version ${saved.version} of ${saved.name}.`);
    visit.go(to.rule(saved.name));
  }

  const buttons = stored?.file ? h("p.hint", "Try changes here. To keep them, edit ", h("code", stored.file), ".") : submitButton("Save");
  const editor = form([fields.element, elsewhere], buttons, save);
  const trial = backtest(fields.definition, stored?.name, signal);
  editor.addEventListener("input", () => (trial.classList.add("stale"), checkSoon()));
  trial.addEventListener("submit", () => trial.classList.remove("stale"));
  await check();
  return [
    top,
    stored && remarks(stored),
    h("div.columns.even",
      card(null, editor),
      h("div.stack", card(["On one event", verdict], findings, sample.element), card("Backtest", trial))),
  ];
}

function findingsOf({ clause, mistake, params, params_error: refusal }, match) {
  if (!match.trim()) return h("p.muted", "Write a condition to see each of its clauses against this event.");
  if (mistake) return h("p.muted", "The clauses appear once the condition is complete.");
  if (!clause) return h("p.muted", "Give an event below to see each clause against it.");
  return [
    clauses(clause),
    clause.held && (refusal ? notice("warn", `It matches, but the run would not start. ${sentence(refusal)}`)
      : params && h("div", h("p.hint", "The run would get these parameters."), jsonView(params))),
  ];
}
