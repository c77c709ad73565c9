// @ts-nocheck
import { getAll } from "../api.js";
import { h } from "../dom.js";
import { duration, instant, time } from "../format.js";
import { select } from "../forms.js";
import { filters, liveList } from "../lists.js";
import { badge, card, empty, heading, link, linkButton, table } from "../parts.js";

const statuses = ["queued", "running", "waiting", "retrying", "undoing", "succeeded", "failed", "canceled"];

export const took = (run) => run.finished_at && run.started_at && duration(instant(run.finished_at) - instant(run.started_at));

export const statusOf = (run) => badge(run.canceling ? "canceling" : run.status);

export function causeOf({ cause, owner }) {
  if (cause.type === "rule") return cause.client === owner ? link("rule", cause.rule) : `${cause.rule}, a rule of ${cause.client}`;
  return h("span.muted", { api: `asked by ${cause.client}`, schedule: "its schedule", call: "another run", route: `the route ${cause.route}`, airflow: "Airflow" }[cause.type]);
}

export const runTable = (items, { workflow = true } = {}) => table([
  ["Run", (run) => link("run", run.id), "short"],
  ["Status", statusOf],
  workflow && ["Workflow", (run) => link("workflow", run.workflow)],
  ["Cause", causeOf],
  ["Created", (run) => time(run.created_at)],
  ["Took", took, "number"],
], items);

/** The options of a filter by name. The chosen one stays, even if it has been deleted. */
export const nameOptions = (all, items, chosen) => [["", all], ...new Set([...items.map(({ name }) => name), chosen].filter(Boolean))];

export async function runs(visit) {
  const { workflow, status, rule } = visit.query;
  const none = workflow || status || rule
    ? empty("No run fits these filters", "Runs are kept for a limited time after they end.", linkButton("Show all runs", "#/runs"))
    : empty("No runs yet", "A run starts when a rule matches an event, when a schedule is due, or when you start one from a workflow's page.", linkButton("Choose a workflow", "#/workflows", true));
  const [workflows, rules, list] = await Promise.all([
    getAll("v1/workflows", visit.signal), getAll("v1/rules", visit.signal),
    liveList(visit, "v1/runs", { workflow, status, rule }, (items) => card(null, items.length ? runTable(items) : none)),
  ]);
  return [
    heading({ title: "Runs", about: "Each execution of a workflow, newest first." }),
    filters("#/runs",
      select("status", [["", "Any status"], ...statuses], status, { "aria-label": "Status" }),
      select("workflow", nameOptions("Any workflow", workflows, workflow), workflow, { "aria-label": "Workflow" }),
      select("rule", nameOptions("Any rule", rules, rule), rule, { "aria-label": "Rule" })),
    list,
  ];
}
