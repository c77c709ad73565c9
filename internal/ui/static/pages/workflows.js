import { getAll } from "../api.js";
import { h } from "../dom.js";
import { plural, time } from "../format.js";
import { badge, card, empty, heading, link, linkButton, table } from "../parts.js";

/** @import { Json, Visit } from "../types.js" */

/** @param {Json} workflow */
const traits = ({ airflow, nodes, routes, next_ticks: ticks }) =>
  [airflow ? "in Airflow" : nodes && plural(nodes.length, "node"), routes && plural(Object.keys(routes).length, "route"), ticks && "scheduled"].filter(Boolean).join(" · ");

/** @param {Visit} visit */
export async function workflows({ signal, may }) {
  const [items, pools] = await Promise.all([getAll("v1/workflows", signal), getAll("v1/pools", signal)]);
  const paused = new Set(pools.filter(({ slots }) => slots === 0).map(({ name }) => name));
  const add = may("author") && linkButton("New workflow", "#/new-workflow", true);
  return [
    heading({ title: "Workflows", about: "The work that rules, schedules and programs can start.", actions: items.length > 0 && add }),
    card(null, items.length ? table([
      ["Name", (/** @type {Json} */ w) => [link("workflow", w.name), " ", w.error && badge("broken"), paused.has(w.runs_in) && badge("paused"), h("p.hint", traits(w))]],
      ["Parameters", (/** @type {Json} */ w) => w.params && Object.keys(w.params).length > 0 && h("span.muted", Object.keys(w.params).join(", ")), "wide"],
      ["Version", (/** @type {Json} */ w) => w.version, "number"],
      ["Changed", (/** @type {Json} */ w) => [time(w.updated_at), w.updated_by && h("p.hint", `by ${w.updated_by}`)], "number"],
    ], items) : empty("No workflows yet", "A workflow is a graph of scripts and web calls. Start from a small example here, or put a YAML file in the project's workflows folder.", add)),
  ];
}
