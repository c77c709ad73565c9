// The notices at the top of a run's page: why it failed, what was undone, and what it waits for.
import { withQuery } from "../api.js";
import { h } from "../dom.js";
import { count, plural, sentence, time } from "../format.js";
import { notice } from "../parts.js";
import { approvalCard } from "./approval-card.js";
import { itemsLink } from "./run-items.js";
import { errorText, stepText } from "./run-nodes.js";
import { waitText } from "./run-waits.js";

/** @import { Content, Json, Visit } from "../types.js" */
/** @import { Seen } from "./run.js" */

/** More waits, approvals or failed undos than this would bury the rest of the page. */
const mostListed = 5;

const and = new Intl.ListFormat("en");

/** @type {(seen: Seen, name: string) => Content} */
function failedItemsLink({ run, shape }, name) {
  const kind = shape.nodes.find((/** @type {Json} */ node) => node.name === name)?.kind;
  return kind && run.nodes[name]?.failed_items > 0 && [" See ", itemsLink(run, name, kind), "."];
}

/** @type {(seen: Seen) => Content} */
function failure(seen) {
  const { error } = seen.run;
  return error && error.code !== "canceled" && [
    h("p", h("strong", error.node ? `The node ${error.node} failed.` : "The run failed."), failedItemsLink(seen, error.node)), errorText(error)];
}

/** @param {Json} run Gives the filter of the failures that are like its own. */
const sameCause = ({ workflow, rule, error }) => ({ workflow, rule, code: error.code, node: error.node });

/** @param {string} step Such as charge[undo]/refund. */
function undoText(step) {
  const [undone, undo] = step.split("[undo]/").map(stepText);
  return `${undo} has failed to undo ${undone}:`;
}

/** @type {(seen: Seen) => Content} */
function undoing({ run, logs }) {
  const latest = new Map(/** @type {Json[]} */ (logs.attempts).map((attempt) => [attempt.step, attempt]));
  const failed = [...latest.values()].filter(({ step, error }) => error && step.includes("[undo]/"));
  const troubles = failed.slice(0, mostListed).map(({ step, error }) => [h("p", undoText(step)), errorText(error)]);
  const done = run.undone && h("p", `Undone: ${and.format(run.undone)}.`);
  if (run.status === "undoing") return notice("warn", h("p", h("strong", "What it had done is being undone.")), done, troubles);
  if (!run.undo_failed) return done && notice("accent", done, h("p.muted", "So it cannot be retried, but it can be run again from the start."));
  return notice("bad", h("p", h("strong", "Undoing has failed, so some of what it did still stands.")), troubles, done,
    h("p", h("a", { href: withQuery("#/failures", { kind: "undo", workflow: run.workflow }) }, "Redrive its failure"), " to go on undoing."));
}

/** @type {(seen: Seen) => Content} */
function covered(seen) {
  const nodes = Object.entries(seen.run.nodes).filter(([, node]) => node.covered || (node.status === "succeeded" && node.failed_items));
  return nodes.length > 0 && notice("plain", nodes.slice(0, mostListed).map(([name, node]) => h("p",
    h("strong", name), node.covered ? " failed, and on_error covered it." : " went on past errors.", failedItemsLink(seen, name))),
  nodes.length > mostListed && h("p", `The timeline has ${count(nodes.length - mostListed)} more.`));
}

/** @type {(visit: Visit, seen: Seen, refresh: () => Promise<void>) => Content} */
function waiting(visit, seen, refresh) {
  const { run } = seen;
  /** @type {Json[]} */
  const all = run.waits ?? [];
  const listed = all.slice(0, mostListed), more = all.length - listed.length + (run.more_waits ?? 0);
  /** @type {(wait: Json) => Content} */
  function line(wait) {
    if (wait.step) return [h("strong", stepText(wait.step)), " waits for ", waitText(wait, run), "."];
    if (wait.for === "retry") return [`Retry ${run.retry_count} of ${run.max_retry_count} is due at `, time(wait.until), "."];
    return [wait.for === "pool" ? "It is queued for " : "It is queued, and waits for ", waitText(wait, run), "."];
  }
  const lines = listed.filter(({ approval }) => !approval).map((wait) => h("p", line(wait)));
  return [
    listed.map(({ approval }) => approval && approvalCard(visit, approval, refresh, { onItsRun: true })),
    (lines.length > 0 || more > 0) && notice("warn", run.status === "retrying" && failure(seen), lines,
      more > 0 && h("p", `${run.more_waits >= 10_000 ? "Over " : ""}${plural(more, "more step")} ${more === 1 ? "is" : "are"} waiting.`)),
  ];
}

/** @type {(visit: Visit, seen: Seen, refresh: () => Promise<void>) => Content} */
export function standing(visit, seen, refresh) {
  const { run } = seen, fault = ["failed", "undoing"].includes(run.status) && failure(seen);
  return [
    fault && notice("bad", fault, run.status === "failed" && h("p", h("a", { href: withQuery("#/failures", sameCause(run)) }, "See the failures with this cause"))),
    run.canceled_by && notice("plain", `It was canceled by ${run.canceled_by}.`),
    undoing(seen),
    waiting(visit, seen, refresh),
    covered(seen),
    run.airflow?.warning && notice("warn", sentence(run.airflow.warning)),
  ];
}
