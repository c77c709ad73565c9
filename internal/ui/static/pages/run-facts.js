// What a run is, and what started it.
import { h } from "../dom.js";
import { plural, time } from "../format.js";
import { jsonView } from "../json.js";
import { facts, folded, link, to } from "../parts.js";
import { took } from "./runs.js";

/** @import { Content, Json } from "../types.js" */

/** @type {(run: Json) => Content} */
function workflowOf({ workflow, version, latest_version: latest }) {
  if (!latest) return `${workflow}, version ${version} (since deleted)`;
  return [
    link("workflow", workflow), ", ", h("a", { href: to.workflow(workflow, version) }, `version ${version}`),
    latest !== version && h("span.muted", ` (the latest is ${latest})`),
  ];
}

/** @type {(run: Json) => Content} */
export const details = (run) => facts({
  Workflow: workflowOf(run),
  Target: run.node,
  Airflow: run.airflow && h("a", { href: run.airflow.url, rel: "noreferrer" }, `${run.airflow.dag_id}, ${run.airflow.state ?? "not triggered"}`),
  Pool: run.pool,
  Retries: run.retry_count > 0 && `${run.retry_count} of ${run.max_retry_count}`,
  Created: time(run.created_at),
  Started: time(run.started_at),
  Finished: time(run.finished_at),
  Took: took(run),
});

/** @type {(run: Json) => Content} */
function eventsOf({ cause, event, params }) {
  const gathered = cause.events > 1;
  // A workflow gets the events of a batch, a count or a join under this name, if it takes them.
  if (gathered && params.events) return folded("event", `The ${plural(cause.events, "event")}`, jsonView(params.events, "event text"));
  return event && folded("event", cause.route ? "The request" : gathered ? "The last event" : "The event", jsonView(event, "event text"));
}

/** @type {(run: Json) => Content} */
export function cause(run) {
  const { type, client, by, rule, topic, message_id: message, events, operation, depth, time: when } = run.cause;
  const isOwn = client === run.owner;
  return [
    facts({
      Rule: rule && (isOwn ? link("rule", rule) : `${rule}, a rule of ${client}`),
      Parent: run.parent_id && (isOwn ? link("run", run.parent_id) : `A run of ${client}`),
      Repeats: link("run", run.cause.run_id),
      Schedule: type === "schedule" && ["The tick of ", time(when)],
      Route: run.cause.route,
      Source: type === "airflow" && "Airflow",
      "Asked by": ["api", "rerun"].includes(type) && (by && by !== client ? `${by}, for ${client}` : client),
      Operation: operation && h("a", { href: to.operation(operation) }, `${type === "rerun" ? "Bulk rerun" : "Backfill"} ${operation}`),
      Topic: link("topic", topic),
      Events: events > 1 && `${events}, gathered by the rule's gate`,
      [events > 1 ? "The last" : "Message"]: message && h("a.id", { href: to.message(message, isOwn && rule) }, message),
      Time: type !== "schedule" && time(when),
      Chain: depth > 0 && `${plural(depth, "run")} led to this one`,
    }),
    eventsOf(run),
  ];
}
