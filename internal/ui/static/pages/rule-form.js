// @ts-nocheck
// The fields of a rule, and the definition that they make.
import { codeArea } from "../code-area.js";
import { h, newID, show } from "../dom.js";
import { checkbox, field, input, select } from "../forms.js";
import { pretty } from "../json.js";

const isMap = (value) => value?.constructor === Object;

// Both may be written short, as one value.
export const runOf = ({ run }) => (isMap(run) ? run : { workflow: run });
const windowOf = ({ window }) => (isMap(window) ? window : { every: window });

const asText = (value) => (typeof value === "string" ? value : (JSON.stringify(value ?? undefined) ?? ""));

// The items of a list are expressions, so they take no quotes.
const keyText = (key) => (Array.isArray(key) ? `[${key.map(keyText).join(", ")}]` : asText(key));

// An input drops line breaks, so one that is untouched gives its text as it was.
const untouched = (control) => control.value === control.defaultValue?.replace(/[\r\n]/g, "");
const typed = (control) => (untouched(control) ? control.defaultValue : control.value).trim() || undefined;

/** Keys that have no field here are kept as they are stored. */
export function ruleForm(stored, { isNew, me, workflows, belowCondition }) {
  const run = runOf(stored), interval = windowOf(stored);
  const foreign = run.owner && run.owner !== me.client;
  const topics = me.topics.filter((topic) => topic.read).sort((a, b) => a.built_in - b.built_in).map(({ name }) => name);
  const suggestions = h("datalist", { id: newID() }, topics.map((value) => h("option", { value })));

  const name = input("name", stored.name, { required: true, readonly: !isNew, placeholder: "large-orders" });
  const topic = me.admin
    ? input("topic", stored.topic, { required: !stored.join, list: suggestions.id, placeholder: "orders" })
    : select("topic", [...new Set([...topics, stored.topic].filter(Boolean))], stored.topic);
  const match = codeArea("match", asText(stored.match), { required: !stored.join, placeholder: 'type = "order" and total > 100' });
  const workflow = select("workflow", [...new Set([...(foreign ? [] : workflows.map((w) => w.name)), asText(run.workflow)].filter(Boolean))], asText(run.workflow), { required: true });
  const every = input("every", asText(interval.every), { placeholder: "5m" });
  const key = input("key", keyText(interval.key), { placeholder: "shop.id", class: "mono" });
  const fire = select("fire", [["first", "the first event"], ["last", "the last event"], ["both", "first and last"]], interval.fire);
  const enabled = checkbox("enabled", "Enabled", stored.enabled ?? true);

  // By their place in the definition.
  const fields = new Map(Object.entries({
    name: field("Name", name),
    topic: field("Topic", topic),
    match: field("Condition", match, "Compare fields with =, <, in or like, and join clauses with and, or and not."),
    "run.workflow": field(foreign ? `Workflow of ${run.owner}` : "Workflow", workflow),
    "window.every": field("At most once in", every),
    "window.key": field("For each", key),
    "window.fire": field("Act on", fire),
  }));

  const nodeField = h("div"), paramFields = h("div.fields");
  let node, params;
  function followWorkflow({ node: chosen, params: mapped = {} }) {
    const known = (!foreign && workflows.find((w) => w.name === workflow.value)) || {};
    node = known.nodes ? select("node", [["", "The default"], ...new Set([...known.nodes, chosen].filter(Boolean))], chosen) : input("node", chosen);
    show(nodeField, fields.set("run.node", field("Target node", node)).get("run.node"));
    params = [...new Set([...Object.keys(known.params ?? {}), ...Object.keys(mapped ?? {})])]
      .map((param) => [param, input(`param ${param}`, mapped && Object.hasOwn(mapped, param) ? asText(mapped[param]) : "", { placeholder: param, class: "mono" })]);
    show(paramFields, params.map(([param, control]) =>
      fields.set(`run.params.${param}`, field([param, h("span.muted", " ", known.params?.[param]?.type)], control)).get(`run.params.${param}`)));
  }
  followWorkflow(run);
  workflow.addEventListener("input", () => followWorkflow({}));

  function definition() {
    const mapped = params.map(([param, control]) => [param, typed(control)]).filter(([, text]) => text);
    const { owner, version, created_at, updated_at, file, warnings, error, ...written } = stored;
    return {
      ...written, name: typed(name) ?? "draft", topic: typed(topic), match: stored.join && !match.area.value.trim() ? undefined : match.area.value,
      run: stored.put_workflow ? undefined : { workflow: workflow.value, owner: run.owner, node: typed(node), params: mapped.length ? Object.fromEntries(mapped) : undefined },
      window: typed(every) || typed(key) ? { every: typed(every), key: typed(key), fire: fire.value } : undefined,
      enabled: enabled.control.checked,
    };
  }

  /** The definition as text, with a line for each key, so that a mistake's line tells its field. */
  const text = () => pretty(definition());

  function fieldAt(lines, line) {
    const keys = [];
    for (const [, indent, quoted] of lines.slice(0, line).map((written) => /^( +)("(?:[^"\\]|\\.)*"):/.exec(written)).filter(Boolean)) {
      keys.splice(indent.length / 2 - 1, Infinity, JSON.parse(quoted));
    }
    return fields.get(keys.join(".")) ?? (keys[0] === "window" ? fields.get("window.every") : undefined);
  }

  /** Shows the mistakes of a text at their fields, and returns those that have none. */
  function complain(source, mistakes, inMatch) {
    const lines = source.split("\n");
    const placed = Map.groupBy(mistakes, ({ line = 0 }) => fieldAt(lines, line));
    placed.set(fields.get("match"), inMatch && match.area.value.trim() ? [inMatch] : []);
    for (const element of fields.values()) element.complain(placed.get(element)?.map(({ message }) => message).join("\n"));
    match.point(placed.get(fields.get("match"))[0]);
    return placed.get(undefined) ?? [];
  }

  const group = (legend, hint, ...children) => h("fieldset", h("legend", legend), h("p.hint", hint), children);
  const element = [
    h("div.fields", fields.get("name"), fields.get("topic")), suggestions,
    fields.get("match"), belowCondition,
    stored.put_workflow
      ? group("Then save a workflow", ["Its definition is the event's ", h("code", asText(stored.put_workflow.definition)), "."])
      : group("Then run", "Each parameter is an expression on the event. An empty one takes the field of its name.", h("div.fields", fields.get("run.workflow"), nodeField), paramFields),
    group("Window", "Optional. Keeps a burst of events from starting a run for each.", h("div.fields.three", ["every", "key", "fire"].map((part) => fields.get(`window.${part}`)))),
    enabled,
  ];
  return { element, definition, text, complain };
}
