// The list of runs, and the table that other pages show some of them in.
import { getAll } from "../api.js";
import { selection } from "../bulk.js";
import { h } from "../dom.js";
import { duration, instant, time } from "../format.js";
import { input, select } from "../forms.js";
import { filters, liveList } from "../lists.js";
import { badge, card, empty, heading, link, linkButton, problem, table } from "../parts.js";
import { periodFilter } from "../period.js";

/** @import { Content, Json, Visit } from "../types.js" */

const statuses = ["queued", "running", "waiting", "retrying", "undoing", "succeeded", "failed", "canceled"];

/** @type {(run: Json) => Content} */
export const took = (run) => run.finished_at && run.started_at && duration(instant(run.finished_at) - instant(run.started_at));

/** @type {(run: Json) => Content} */
export const statusOf = (run) => badge(run.canceling ? "canceling" : run.status);

/** @type {(run: Json) => Content} */
export function causeOf({ cause, owner }) {
  if (cause.type === "rule") return cause.client === owner ? link("rule", cause.rule) : `${cause.rule}, a rule of ${cause.client}`;
  const who = cause.by ?? cause.client;
  /** @type {Record<string, string>} */
  const words = {
    api: `asked by ${who}`, rerun: `rerun by ${who}`, schedule: cause.operation ? "a backfill" : "its schedule",
    call: "another run", route: `the route ${cause.route}`, airflow: "Airflow",
  };
  return h("span.muted", words[cause.type]);
}

/**
 * The first few parameters that are short enough to tell a run by. The one that was searched for comes first.
 * @type {(run: Json, sought?: string) => Content}
 */
function firstParams({ params }, sought) {
  const event = params.event?.constructor === Object ? params.event : {};
  const plain = [...Object.entries(params), ...Object.entries(event)]
    .filter(([name, value]) => name !== "messageId" && value !== null && value.constructor !== Object && !Array.isArray(value));
  const found = plain.filter(([, value]) => String(value) === sought);
  const shown = [...new Set([...found, ...plain])].slice(0, 3).map(([name, value]) => [name, String(value).slice(0, 100)]);
  return shown.length > 0 && h("span.clipped", { title: shown.map((pair) => pair.join(": ")).join("\n") },
    shown.map(([name, text]) => h("span.param", h("span.muted", name), " ", text, " ")));
}

/**
 * @param {Json[]} items
 * @param {{workflow?: boolean, first?: unknown, sought?: string}} [options] first is a column to put in front.
 */
export const runTable = (items, { workflow = true, first, sought } = {}) => table([
  first,
  ["Run", (/** @type {Json} */ run) => link("run", run.id), "short run-id"],
  ["Status", statusOf],
  workflow ? ["Workflow", (/** @type {Json} */ run) => [link("workflow", run.workflow), h("p.hint.clipped", causeOf(run))], "run-workflow"] : ["Cause", causeOf],
  ["About", (/** @type {Json} */ run) => [firstParams(run, sought), run.message_id && h("p.hint.clipped", link("message", run.message_id))], "wide"],
  ["Created", (/** @type {Json} */ run) => time(run.created_at)],
  ["Finished", (/** @type {Json} */ run) => run.finished_at && [time(run.finished_at), took(run) && h("p.hint.clipped", "took ", took(run))]],
], items);

/**
 * The options of a filter by name. The chosen one stays, even if it has been deleted.
 * @type {(all: string, items: Json[], chosen?: string) => (string | string[])[]}
 */
export const nameOptions = (all, items, chosen) => [["", all], ...new Set([...items.map(({ name }) => name), chosen].filter(Boolean))];

/** @type {(visit: Visit, filter: Record<string, string>, rules: Json[]) => Content} */
function noRuns({ me }, filter, rules) {
  const showAll = linkButton("Show all runs", "#/runs");
  const owner = rules.find(({ name }) => name === filter.rule)?.run?.owner;
  if (owner && owner !== me.client) return empty(`Its runs belong to ${owner}`, `The rule ${filter.rule} starts a workflow of ${owner}, so they are listed there.`, showAll);
  if (filter.q) {
    return empty(`No run was found for “${filter.q}”`,
      "Search takes a run's id or its start, a message id, or the whole value of a parameter. Letter case counts, and so do the other filters.", showAll);
  }
  if (Object.values(filter).some(Boolean)) return empty("No run fits these filters", "Runs are kept for a limited time after they end.", showAll);
  return empty("No runs yet", "A run starts when a rule matches an event, when a schedule is due, or when you start one from a workflow's page.",
    linkButton("Choose a workflow", "#/workflows", true));
}

/** @param {Visit} visit */
export async function runs(visit) {
  const { q, workflow, status, rule, parent, since, until } = visit.query;
  const filter = { q, workflow, status, rule, parent, since, until };
  const chosen = selection(visit, "run", filter);
  const [workflows, rules] = await Promise.all([getAll("v1/workflows", visit.signal), getAll("v1/rules", visit.signal)]);
  /** @type {(items: Json[], refresh: () => Promise<void>, answer: Json) => Content} */
  const draw = (items, refresh, answer) => (items.length
    ? [chosen.bar(answer, refresh), card(null, runTable(items, { first: chosen.column, sought: q }))]
    : card(null, noRuns(visit, filter, rules)));
  // A search reads every run, so it is repeated seldom. A filter that is refused must stay there to be mended.
  const list = await liveList(visit, "v1/runs", { ...filter, count: true }, draw, { every: q ? 30_000 : undefined })
    .catch((error) => (error.status === 422 ? problem(error) : Promise.reject(error)));
  return [
    heading({ title: "Runs", about: parent ? ["Those that the run ", link("run", parent), " has started, newest first."] : "Each execution of a workflow, newest first." }),
    filters("#/runs",
      h("div.search",
        input("q", q, { type: "search", placeholder: "A parameter's value, such as an order number, a message id or a run id", "aria-label": "Search the runs" }),
        h("button", "Search")),
      select("status", [["", "Any status"], ...statuses], status, { "aria-label": "Status" }),
      select("workflow", nameOptions("Any workflow", workflows, workflow), workflow, { "aria-label": "Workflow" }),
      select("rule", nameOptions("Any rule", rules, rule), rule, { "aria-label": "Rule" }),
      periodFilter({ since, until }),
      parent && h("input", { type: "hidden", name: "parent", value: parent }),
      Object.values(filter).some(Boolean) && h("a", { href: "#/runs" }, "Clear")),
    list,
  ];
}
