// Edits a rule, in fields or as YAML, and tries it on an event meanwhile. The draft is always the YAML text, which the fields rewrite.
import { get, path, post } from "../api.js";
import { clauses } from "../clauses.js";
import { codeArea, showMistakes } from "../code-area.js";
import { h, show } from "../dom.js";
import { editor } from "../editor.js";
import { sentence } from "../format.js";
import { field } from "../forms.js";
import { jsonView, ordered, parse } from "../json.js";
import { acceptUnknown, unknownName } from "../names.js";
import { badge, card, notice, problem, to } from "../parts.js";
import { backtest } from "./backtest.js";
import { topicsOf } from "./rule-facts.js";
import { fitsForm, ruleForm } from "./rule-form.js";
import { withValues, yamlOf } from "./rule-text.js";
import { samplePicker } from "./sample.js";

/** @import { Key } from "../described.js" */
/** @import { Content, Json, Visit } from "../types.js" */
/** @import { RuleMistake } from "./rule-form.js" */

const typingPause = 150;

/**
 * A stored rule with its text. The text is read last, and its ETag is the one that a Save must match.
 * @param {string} name
 * @param {AbortSignal} [signal]
 */
export async function loadRule(name, signal) {
  const view = await get(path`v1/rules/${name}`, signal);
  const { text, etag, version } = await get(path`v1/rules/${name}/source`, signal);
  return { ...view, text, etag, version };
}

/** @type {(text: string, keys: Key[]) => string} A rule's text as a text area would give it back. One that a program sent as JSON is easier to edit as YAML. */
function editable(text, keys) {
  try {
    return yamlOf(ordered(Object.entries(parse(text)).filter(([name]) => keys.some(({ key }) => key === name))));
  } catch {
    return text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  }
}

/** @type {(mistake: RuleMistake) => string | undefined} */
const missingKey = ({ message }) => / needs the key "(\w+)"/.exec(message)?.[1];

/** @type {(mistake: RuleMistake) => RuleMistake} Moves the complaint about a missing key from its group to its own field. */
function atItsField(mistake) {
  const key = missingKey(mistake);
  if (!key) return mistake;
  return { message: "This is needed.", path: /^(a|the) rule /.test(mistake.message) ? [key] : [mistake.path?.[0] ?? "", key] };
}

/**
 * @param {Visit} visit
 * @param {Json} stored What {@link loadRule} gave, or undefined for a new rule.
 * @param {Key[]} keys
 * @param {Json[]} workflows
 * @returns {Promise<Content>}
 */
export async function ruleEditor(visit, stored, keys, workflows) {
  const { me, query, signal } = visit;
  const belowTopic = h("div.outcome"), belowCondition = h("div.when-narrow"); // where the other column is out of sight
  const setting = { keys, workflows, me, isNew: !stored, belowTopic, belowCondition };
  const known = me.topics.map(({ name }) => name);
  const code = codeArea("yaml", stored ? editable(stored.text, keys) : "", { numbered: true });
  const textField = field("The rule as YAML", code), shown = h("div.stack"), elsewhere = h("div.outcome");
  const verdict = h("span", { "aria-live": "polite" }), findings = h("div.stack");
  const sample = samplePicker(visit, checkSoon);

  /** @type {(ReturnType<typeof ruleForm> & {written: Json}) | undefined} The fields, while they are what is edited. They started from the text in code. */
  let fields;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  let checks = 0, switches = 0, wantsFields = true, complete = false;

  const read = () => (fields ? withValues(code.area.value, fields.written, fields.read()) : code.area.value);
  const preview = (/** @type {Json} */ sketch) => post("v1/previews", sketch, signal);

  const modes = [["Form", true], ["YAML", false]].map(([label, asFields]) => h("button", { type: "button", onclick: () => edit(read(), Boolean(asFields)) }, label));

  /** @type {(written?: Json, suggested?: Json) => void} Shows the fields for those keys, or without any the text. */
  function present(written, suggested) {
    fields = written && { ...ruleForm(written, setting, suggested), written };
    wantsFields = Boolean(fields);
    show(shown, fields?.element ?? textField);
    shown.inert = false;
    modes.forEach((mode, i) => (mode.ariaPressed = String(wantsFields === (i === 0))));
  }

  /** @type {string | undefined} The text for which the user has asked for the form in vain. */
  let unshown;

  /** @type {(text: string, asFields: boolean) => Promise<void>} Only the service reads YAML, so the fields follow a moment later. */
  async function edit(text, asFields) {
    const turn = ++switches;
    [fields, shown.inert] = [undefined, true];
    code.setText(text);
    const written = asFields && (text.trim() ? await preview({ rule: text }).then((answer) => answer.written, () => undefined) : {});
    if (turn !== switches) return;
    present(fitsForm(keys, written) ? written : undefined);
    complete ||= asFields && !fields;
    unshown = asFields && !fields ? text : undefined;
    await check();
  }

  function checkSoon() {
    clearTimeout(timer);
    timer = setTimeout(check, typingPause);
  }

  /** @type {(answer: Json, inMatch?: Json) => RuleMistake[]} What is merely not filled in yet is no mistake until the user tries to save. */
  function pointAt({ rule_mistakes: all = [] }, inMatch) {
    const mistakes = all.filter((/** @type {RuleMistake} */ mistake) => complete || !missingKey(mistake));
    if (fields) return fields.complain(mistakes.map(atItsField), inMatch);
    code.point(mistakes);
    return mistakes;
  }

  async function check() {
    const turn = ++checks, text = read();
    try {
      const rule = fields?.read(), condition = rule && !rule.join ? fields?.condition() : undefined;
      const ask = () => preview({ rule: text, match: condition?.trim() && condition, ...sample.read() });
      let answer = rule ? undefined : await ask();
      if (await sample.follow(topicsOf(rule ?? answer.written ?? {})) || !answer) answer = await ask();
      if (turn !== checks || text !== read()) return;
      const written = answer.written ?? {};
      show(elsewhere, text === unshown && h("p.hint", "The form cannot show this text until it is mended."), pointAt(answer, condition?.trim() && answer.mistake).map(({ line, message }) => notice("bad", !fields && line && `Line ${line}: `, sentence(message))));
      show(belowTopic, me.admin && topicsOf(written).map((topic) => unknownName("topic", topic, known)).map((doubt) => doubt && notice("warn", `${doubt} Saving adds it as a new topic.`)));
      const idle = written.enabled === false ? "is disabled" : answer.rule_mistakes && stored?.state === "broken" ? "is broken" : stored?.paused && "is paused";
      show(verdict, answer.clause && (answer.clause.held ? badge(idle ? "would match" : "matches") : badge("does not match", "bad")));
      show(belowCondition, answer.clause && clauses(answer.clause));
      show(findings, answer.clause?.held && idle && h("p.muted", `The rule ${idle}, so it does not act on such an event now.`), findingsOf(answer, written, Boolean(sample.read().event)));
    } catch (error) {
      if (turn !== checks || signal.aborted) return;
      show(verdict);
      show(findings, problem(error));
    }
  }

  /** @param {string} text */
  async function request(text) {
    const answer = await preview({ rule: text });
    if (!answer.rule_mistakes && !(await acceptUnknown("topic", answer.new_topics ?? [], known, "Add the topic and save"))) return undefined;
    return { body: text, type: "application/yaml" };
  }

  /** @param {RuleMistake[]} mistakes */
  function showRefusal(mistakes) {
    complete = true;
    if (!fields) return (show(elsewhere), showMistakes(code, mistakes));
    check().then(() => element.querySelector("[aria-invalid=true]")?.scrollIntoView({ block: "center" }));
    return notice("bad", "Not saved. ", mistakes.some(missingKey) ? "Fill in the fields that are marked." : sentence(mistakes[0].message));
  }

  if (stored) await edit(code.area.value, query.as !== "yaml");
  else if (query.as === "yaml") present();
  else present({}, { topic: query.topic ?? me.topics.find((topic) => topic.read && !topic.built_in)?.name, run: query.workflow });

  const element = editor({
    visit, kind: "rule", stored, read, request, fields: [shown, elsewhere],
    write: (text) => void edit(text, wantsFields),
    load: (address) => loadRule(decodeURIComponent(address.slice("v1/rules/".length))),
    textOf: ({ text }) => editable(text, keys),
    showMistakes: showRefusal,
    next: ({ name }) => to.rule(name),
  });
  const trial = backtest(read, stored?.name, signal);
  element.addEventListener("input", () => (trial.classList.add("stale"), checkSoon()));
  trial.addEventListener("submit", () => trial.classList.remove("stale"));
  if (!stored) await check();
  return h("div.columns.even",
    card(["Definition", h("div.segments", { role: "group", "aria-label": "Edit as" }, modes)], element),
    h("div.stack", card(["On one event", verdict], findings, sample.element), card("Backtest", trial)));
}

/** @type {(answer: Json, written: Json, hasEvent: boolean) => Content} */
function findingsOf({ clause, params, params_error: refusal, part, key, key_error: keyError }, { match, join }, hasEvent) {
  if (!clause) {
    return h("p.muted", (match ?? "") === "" && !join ? "Write a condition to see each of its clauses against this event."
      : hasEvent ? "The clauses appear once the rule is complete." : "Give an event below to see each clause against it.");
  }
  if (!clause.held) return clauses(clause);
  const failure = keyError ?? refusal;
  return [
    clauses(clause),
    !keyError && (part || key) && h("p", part ? ["It fills the part ", h("code", part)] : "It meets the gate", key && [" under the key ", h("code", key)], "."),
    failure ? notice("warn", `It matches, but the run would not start. ${sentence(failure)}`)
      : params && h("div", h("p.hint", "The run would get these parameters."), jsonView(params)),
  ];
}
