// The list of rules.
import { submitButton } from "../actions.js";
import { getAll, withQuery } from "../api.js";
import { keysOf } from "../described.js";
import { h } from "../dom.js";
import { count, plural, sentence } from "../format.js";
import { input, select } from "../forms.js";
import { filters } from "../lists.js";
import { live } from "../live.js";
import { card, empty, heading, link, linkButton, table, to } from "../parts.js";
import { gateOf, runOf, stateBadge, states, topicsOf, withoutPlaces } from "./rule-facts.js";

/** @import { Key } from "../described.js" */
/** @import { Content, Json, Visit } from "../types.js" */

const pageSize = 50;

/** @type {(rule: Json) => Content} */
function actionOf(rule) {
  if (rule.put_workflow) return h("span.muted", "saves a workflow");
  const { workflow, owner = rule.owner, node } = runOf(rule);
  return [owner === rule.owner ? link("workflow", String(workflow)) : `${workflow} of ${owner}`, node && h("span.muted", ` · ${node}`)];
}

/** @type {(rule: Json) => string} */
const conditionOf = ({ match, join }) => match ?? Object.keys(join?.parts ?? {}).join(" + ");

/** @type {(keys: Key[]) => [string, (rule: Json) => Content, string?][]} */
const columnsFor = (keys) => [
  ["Name", ({ name }) => link("rule", name), "rule-name"],
  ["Topic", (rule) => topicsOf(rule).map((topic, i) => [i > 0 && ", ", link("topic", topic)])],
  ["Condition", (rule) => [h("code.clipped", { title: conditionOf(rule) }, conditionOf(rule)), rule.error && h("p.hint", sentence(withoutPlaces(rule.error)))], "wide"],
  ["Gate", (rule) => gateOf(rule, keys) && h("a", { href: withQuery(to.rule(rule.name), { tab: "held" }), title: "What it holds now" }, gateOf(rule, keys)?.key)],
  ["Runs", actionOf],
  ["State", (rule) => [stateBadge(rule), rule.paused && rule.queued > 0 && h("p.hint", `${count(rule.queued)} kept`)]],
];

/** @type {(visit: Visit) => Promise<Content>} */
export async function rules({ query, page, signal, may }) {
  const keys = await keysOf("rule", signal);
  const { q = "", state } = query, words = q.toLowerCase().split(/\s+/);
  /** @param {Json} rule */
  function fits(rule) {
    const text = [rule.name, rule.description, ...topicsOf(rule), conditionOf(rule), gateOf(rule, keys)?.key, runOf(rule).workflow].join(" ").toLowerCase();
    return (!state || rule.state === state) && words.every((word) => text.includes(word));
  }

  /** @param {AbortSignal} bound */
  async function load(bound) {
    const all = await getAll("v1/rules", bound), found = all.filter(fits);
    const from = Math.max(0, Math.min(Number(query.from) || 0, Math.floor((found.length - 1) / pageSize) * pageSize));
    // next_due is not shown, and would redraw the list whenever a gate moves on.
    return { any: all.length > 0, found: found.length, from, items: found.slice(from, from + pageSize).map((rule) => ({ ...rule, next_due: undefined })) };
  }

  const add = () => may("author") && linkButton("New rule", "#/new-rule", true);
  let hasRules = false;
  const list = await live(signal, load, ({ any, found, from, items }) => {
    hasRules = any;
    if (!any) return card(null, empty("No rules yet", ["A rule watches a topic for events that meet a condition, such as ", h("code", 'type = "order" and total > 100'), ", and runs a workflow for each."], add()));
    if (!found) return card(null, empty("No rule fits this search", "", linkButton("Show all rules", page)));
    return [
      card(null, table(columnsFor(keys), items)),
      found > pageSize && h("nav.actions", { "aria-label": "Pages" },
        from > 0 && linkButton("Previous", withQuery(page, { ...query, from: from - pageSize })),
        from + pageSize < found && linkButton("Next", withQuery(page, { ...query, from: from + pageSize })),
        h("span.muted", `${count(from + 1)} to ${count(from + items.length)} of ${plural(found, "rule")}`)),
    ];
  }, { every: 10_000, rows: ({ items }) => items.map((/** @type {Json} */ { name }) => name) });
  return [
    heading({ title: "Rules", about: "Which events start which workflows.", actions: hasRules && add() }),
    hasRules && filters(page,
      input("q", q, { type: "search", placeholder: "Name, topic, condition, gate or workflow", "aria-label": "Search", class: "grow" }),
      select("state", [["", "Any state"], ...Object.entries(states)], state, { "aria-label": "State" }),
      submitButton("Search", false)),
    list,
  ];
}
