// The fields of a rule. Those of the gates come from the rule's description, so a new gate needs nothing here.
import { codeArea } from "../code-area.js";
import { describedField } from "../described.js";
import { h, show } from "../dom.js";
import { checkbox, field, input, select } from "../forms.js";
import { isMap, ordered } from "../json.js";
import { folded } from "../parts.js";
import { runOf } from "./rule-facts.js";
import { same } from "./rule-text.js";

/** @import { Described, Key, Wording } from "../described.js" */
/** @import { Content, Json, Me, Mistake } from "../types.js" */

/** @typedef {Mistake & {path?: string[]}} RuleMistake */

/**
 * @typedef {object} Setting What a form needs beside the rule.
 * @property {Key[]} keys
 * @property {Json[]} workflows
 * @property {Me} me
 * @property {boolean} isNew
 * @property {Content} belowTopic
 * @property {Content} belowCondition
 */

/** @type {Record<string, string>} */
const labels = {
  "window.every": "At most once in", "window.key": "For each", "window.fire": "Act on",
  "debounce.quiet": "Quiet for", "debounce.at_most": "At the latest after", "debounce.key": "For each",
  "batch.every": "At the latest after", "batch.key": "For each", "count.key": "For each", "absent.for": "Silent for", "absent.key": "For each",
  "join.key": "Joined by", "join.incomplete": "If a part is missing", max_retry_count: "Retries", retry_interval: "First pause before a retry",
  run: "Run a workflow", put_workflow: "Save a workflow that the event carries",
};

/** @type {(key: string) => string} */
const titleOf = (key) => labels[key] ?? key.charAt(0).toUpperCase() + key.slice(1);

/** @type {(keys: Key[], table: string, written: Json) => Key[]} */
const givenOf = (keys, table, written) => keys.filter((key) => key.table === table && (written[key.key] ?? null) !== null);

/** @type {(keys: Key[], written: Json) => boolean} Whether the fields could show all of it. */
export const fitsForm = (keys, written) => isMap(written) && ["gate", "action"].every((table) => givenOf(keys, table, written).length < 2);

/**
 * One of several groups of fields. Each keeps what was typed in it while another is shown.
 * @param {HTMLSelectElement} choice
 * @param {(chosen: string, previous?: Described) => Described | undefined} make
 */
function switched(choice, make) {
  const element = h("div.stack");
  /** @type {Map<string, Described | undefined>} */
  const made = new Map();
  let shown = choice.value;
  function follow() {
    if (!made.has(choice.value)) made.set(choice.value, make(choice.value, made.get(shown)));
    show(element, made.get((shown = choice.value))?.element);
  }
  choice.addEventListener("input", follow);
  follow();
  return { element, current: () => made.get(shown) };
}

/**
 * A rule's target node and parameters, for one workflow.
 * @param {Json} known The workflow, or nothing if it is gone.
 * @param {Json} run
 * @returns {Described}
 */
function targetFields({ nodes, params: declared = {} } = {}, { node: chosen, params: mapped }) {
  const node = field("Target node", nodes ? select("node", [["", "The default"], ...new Set([...nodes, chosen].filter(Boolean))], chosen) : input("node", chosen));
  const params = new Map([...new Set([...Object.keys(mapped ?? {}), ...Object.keys(declared)])].map((name) => {
    const label = declared[name]?.type ? `${name} (${declared[name].type})` : name;
    const stored = mapped && Object.hasOwn(mapped, name) ? mapped[name] : undefined;
    return [name, describedField({ key: name, doc: "", type: "expression" }, stored, `param ${name}`, { labels: { [`param ${name}`]: label } })];
  }));
  function read() {
    const entries = [...params].map(([name, param]) => /** @type {[string, Json]} */ ([name, param.read()])).filter(([, value]) => value !== undefined);
    return { node: node.control.value.trim() || undefined, params: entries.length ? ordered(entries) : undefined };
  }
  const element = h("div.stack", node,
    params.size > 0 && h("p.hint", "Each parameter is an expression on the event. An empty one takes the field of its name."),
    h("div.fields", [...params.values()].map((param) => param.element)));
  return { element, read, at: ([key, name]) => (key === "node" ? node : params.get(name)), complain: node.complain };
}

/**
 * The action of a rule that runs one of its owner's workflows.
 * @param {Json} run
 * @param {Json[]} workflows
 * @returns {Described}
 */
function runFields(run, workflows) {
  const first = run.workflow === undefined ? undefined : String(run.workflow);
  const workflow = field("Workflow", select("workflow", [...new Set([...workflows.map(({ name }) => name), first].filter(Boolean))], first, { required: true }));
  const target = switched(workflow.control, (name, previous) => {
    const known = workflows.find((other) => other.name === name);
    // Another workflow starts with the expressions of the parameters that it has too.
    const shared = Object.entries(previous?.read().params ?? {}).filter(([param]) => Object.hasOwn(known?.params ?? {}, param));
    return targetFields(known, previous ? { params: ordered(shared) } : run);
  });
  function read() {
    const all = { ...run, workflow: workflow.control.value, ...target.current()?.read() };
    return same(all, { workflow: all.workflow }) ? all.workflow : all;
  }
  return { element: h("div.stack", workflow, target.element), read, at: (path) => target.current()?.at(path), complain: workflow.complain };
}

/**
 * @param {Json} written The rule's keys. Those that have no field, or whose field is not touched, are kept as they are.
 * @param {Setting} setting
 * @param {Json} [suggested] Values for the fields that written leaves empty.
 */
export function ruleForm(written, { keys, workflows, me, isNew, belowTopic, belowCondition }, suggested = {}) {
  const given = { ...suggested, ...written };
  /** @type {Wording} */
  const wording = { labels, known: { topic: me.topics.filter(({ read }) => read).sort((a, b) => Number(a.built_in) - Number(b.built_in)).map(({ name }) => name) } };
  /** @type {(key: Key, changes?: Partial<Key>) => Described} */
  const described = (key, changes) => describedField({ ...key, ...changes }, given[key.key], key.key, wording);
  const keyNamed = (/** @type {string} */ name) => /** @type {Key} */ (keys.find(({ key }) => key === name));

  /**
   * The keys of one table, of which a rule has one.
   * @param {string} table
   * @param {string} label
   * @param {string[][]} none The option for having none, if there is one.
   * @param {(key: Key) => Described} make
   */
  function oneOf(table, label, none, make) {
    const rows = keys.filter((key) => key.table === table).map(({ key }) => key);
    const choice = select(table, [...none, ...rows.map((key) => [key, titleOf(key)])], givenOf(keys, table, given)[0]?.key);
    const chosen = switched(choice, (key) => (key ? make(keyNamed(key)) : undefined));
    return {
      element: h("div.stack.section", field(label, choice), chosen.element),
      /** @returns {[string, Described | undefined][]} */
      fields: () => rows.map((key) => [key, key === choice.value ? chosen.current() : undefined]),
    };
  }

  /** @type {(key: Key) => Described} An empty group is sent as such, or a gate that was chosen would be dropped without a word. */
  function wholeGroup(key) {
    const group = described(key, { required: true });
    return { ...group, element: h("div.stack", key.table === "gate" && h("p.hint", key.doc), group.element), read: () => group.read() ?? {} };
  }

  const run = runOf(given), isOwn = (run.owner ?? me.client) === me.client;
  const gate = oneOf("gate", "Gate", [["", "None: act on each match"]], wholeGroup);
  const action = oneOf("action", "Then", [], (key) => (key.key === "run" && isOwn ? runFields(run, workflows) : wholeGroup(key)));
  const name = described(keyNamed("name"), { required: true, doc: "" }), topic = described(keyNamed("topic"), { doc: "" });
  const code = codeArea("match", String(given.match ?? ""), { placeholder: 'type = "order" and total > 100' });
  const match = Object.assign(field("Condition", code, "Compare fields with =, <, in or like, and combine clauses with and, or and not. Write true to take every event. A join needs none."),
    { read: () => code.area.value.trim() || undefined, at: () => undefined });
  const enabled = checkbox("enabled", "Enabled", given.enabled !== false);
  const others = keys.filter(({ key, table }) => !table && !["name", "topic", "match", "enabled", "paused"].includes(key))
    .map((key) => /** @type {[string, Described]} */ ([key.key, described(key)]));
  const more = folded("more", "More settings", h("div.fields", others.map(([, other]) => other.element)));

  /** @returns {Map<string, Described | undefined>} */
  const fields = () => new Map([["name", isNew ? name : undefined], ["topic", topic], ["match", match], ...gate.fields(), ...action.fields(), ...others]);
  const values = () => new Map([...[...fields()].map(([key, shown]) => /** @type {[string, Json]} */ ([key, shown?.read()])), ["enabled", enabled.control.checked && undefined]]);
  const untouched = values();

  function read() {
    const changed = [...values()].filter(([key, value]) => !Object.hasOwn(written, key) || !same(value, untouched.get(key)));
    return ordered([...Object.entries(written), ...changed]);
  }

  /** @type {Pick<Described, "complain">[]} */
  let blamed = [];

  /**
   * Shows mistakes at their fields, and gives those that have none.
   * @param {RuleMistake[]} mistakes
   * @param {Mistake} [inMatch] With its place in the condition's own text.
   */
  function complain(mistakes, inMatch) {
    const shown = fields();
    const placed = Map.groupBy(mistakes, ({ path = [] }) => shown.get(path[0])?.at(path.slice(1)) ?? shown.get(path[0]));
    if (inMatch) placed.set(match, [inMatch]);
    for (const earlier of blamed) if (!placed.has(/** @type {Described} */ (earlier))) earlier.complain();
    blamed = [...placed.keys()].filter((at) => at !== undefined);
    for (const [at, some] of placed) at?.complain(some.map(({ message }) => message).join("\n"));
    more.open ||= others.some(([, other]) => placed.has(other));
    code.point(inMatch);
    return placed.get(undefined) ?? [];
  }

  const element = h("div.stack", isNew ? h("div.fields", name.element, topic.element) : topic.element, belowTopic, match, belowCondition, gate.element, action.element, h("div.section", more), enabled);
  return { element, read, complain, condition: () => code.area.value };
}
