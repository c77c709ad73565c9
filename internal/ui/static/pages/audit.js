// @ts-nocheck
import { submitButton } from "../actions.js";
import { get, getAll, path, withQuery } from "../api.js";
import { explanation } from "../clauses.js";
import { h } from "../dom.js";
import { sentence, time } from "../format.js";
import { input, select } from "../forms.js";
import { jsonView } from "../json.js";
import { filters, liveList } from "../lists.js";
import { badge, card, empty, heading, link, linkButton, notice, table, to } from "../parts.js";
import { nameOptions } from "./runs.js";

const outcomes = ["triggered", "duplicate", "windowed", "paused", "expired", "skipped", "dropped", "denied", "loop", "failed"];

export async function audit(visit) {
  const { message_id, rule, outcome, why } = visit.query;
  const none = message_id ? empty("No record has this message id", rule || outcome ? "The other filters may hide it." : "Only matches are recorded, and no rule of yours has matched such an event.")
    : rule || outcome ? empty("No record fits these filters", "", linkButton("Show all records", "#/audit"))
      : empty("Nothing has happened yet", "Every match is recorded here with its outcome, and so is every change to a rule or a workflow.", linkButton("Write a rule", "#/new-rule", true));
  const [rules, list] = await Promise.all([
    getAll("v1/rules", visit.signal),
    liveList(visit, "v1/audit", { message_id, rule, outcome }, (items) => card(null, items.length ? recordTable(items) : none)),
  ]);
  return [
    heading({ title: "Audit trail", about: "What was decided and changed. Search by message id to ask why a rule did or did not fire." }),
    filters("#/audit",
      input("message_id", message_id, { type: "search", placeholder: "Message id", "aria-label": "Message id", class: "grow" }),
      select("rule", nameOptions("Any rule", rules, rule), rule, { "aria-label": "Rule" }),
      select("outcome", [["", "Any outcome"], ...outcomes], outcome, { "aria-label": "Outcome" }),
      submitButton("Search")),
    message_id && rules.length > 0 && (await whyCard(message_id, rules, why ?? rule, visit.signal)),
    list,
  ];
}

async function whyCard(id, rules, asked, signal) {
  const ask = filters("#/audit",
    input("message_id", id, { type: "hidden" }),
    select("why", [...new Set([...rules.map(({ name }) => name), asked].filter(Boolean))], asked, { "aria-label": "The rule to ask about" }),
    submitButton("Explain", false));
  if (!asked) return card("Why did it not fire?", h("p.muted", "Choose a rule to follow this event through it, as the rule was at the time."), ask);
  try {
    const answer = await get(withQuery(path`v1/rules/${asked}/explain`, { message_id: id }), signal);
    return card(answer.fired ? "Why did it fire?" : "Why did it not fire?", ask,
      h("div.columns", explanation(answer), answer.event && h("div", h("p.hint", "Received on ", link("topic", answer.topic), " at ", time(answer.time)), jsonView(answer.event))));
  } catch (error) {
    return card("Why did it not fire?", ask, notice("warn", sentence(error.message)));
  }
}

function subject({ kind, rule, name, version, outcome, workflow }) {
  if (kind === "match") return link("rule", rule);
  const linked = ["rule", "workflow", "topic"].includes(kind) && outcome !== "deleted";
  return [h("span.muted", `${kind} `), linked ? link(kind, name) : (name ?? (workflow && ["of ", link("workflow", workflow)])), version > 1 && h("span.muted", ` v${version}`)];
}

const recordTable = (items) => table([
  ["Time", (record) => time(record.time)],
  ["Outcome", (record) => badge(record.outcome)],
  ["Subject", (record) => [subject(record), record.reason && h("p.hint", sentence(record.reason))], "wide"],
  ["Message", ({ message_id: id, rule }) => id && h("a.id", { href: to.message(id, rule), title: id }, id), "short"],
  ["Run", (record) => (record.run_owner ? h("span.muted", `of ${record.run_owner}`) : link("run", record.run_id)), "short"],
  ["By", ({ actor, referrer }) => [actor, actor !== "watcher" && referrer && h("p.hint", `from ${referrer}`)]],
], items);
