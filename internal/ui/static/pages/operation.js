// One backfill or piece of bulk work: how far it has come, what it has refused, and what has come of it.
import { action } from "../actions.js";
import { call, get, path, withQuery } from "../api.js";
import { confirmed } from "../dialogs.js";
import { h } from "../dom.js";
import { count, plural, sentence, time } from "../format.js";
import { live } from "../live.js";
import { card, facts, heading, link, linkButton, notice, table } from "../parts.js";
import { askerOf, bulkActionOf, progressOf, scopeOf, statusOf, titleOf } from "./operations.js";

/** @import { Content, Json, Visit } from "../types.js" */

/** @param {Json} operation Gives the filter of the runs or failures that have the same workflow and rule, in its time or later. */
const likeIts = ({ workflow, rule, filter = {}, action: name, created_at: since }) =>
  ({ workflow: workflow ?? filter.workflow, rule: name === "rerun" ? undefined : (rule ?? filter.rule), since });

/** @param {Visit} visit */
export function operation(visit) {
  return live(visit.signal, (signal) => get(path`v1/operations/${visit.name}`, signal), (shown, refresh) => draw(visit, shown, refresh),
    { every: 1000, isFinal: (shown) => shown.status !== "running" && !shown.runs?.unfinished });
}

/** @param {Json} operation */
const failedWord = ({ action: name }) => (name === "rerun" ? "failed" : "failed again");

/** @param {Json} shown Says how its runs stand. */
function tallyOf(shown) {
  const { runs } = shown;
  const words = { failed: failedWord(shown), succeeded: "succeeded", canceled: "canceled", retried: "ended and retried since", unfinished: "unfinished" };
  const parts = Object.entries(words).filter(([key]) => runs[key] > 0).map(([key, word]) => `${count(runs[key])} ${word}`);
  return parts.length > 0 && [parts.join(", "), runs.partial && [`, of the first ${count(runs.counted)}. `, failuresLink(shown)]];
}

/** @type {(shown: Json) => Content} */
const failuresLink = (shown) => h("a", { href: withQuery("#/failures", likeIts(shown)) }, "See what has failed");

/**
 * @param {Visit} visit
 * @param {Json} shown
 * @param {() => Promise<void>} refresh
 * @returns {Content}
 */
function draw(visit, shown, refresh) {
  const { id, status, refusals = [] } = shown, bulk = bulkActionOf(shown);
  async function stop() {
    if (!(await confirmed(`Stop “${titleOf(shown)}”? What it has done so far stays done, and the runs that it has started go on.`, "Stop it", { decline: "Let it go on" }))) return;
    await call("DELETE", path`v1/operations/${id}`).finally(refresh);
  }
  const runs = shown.action === "cancel" ? { ...likeIts(shown), status: "canceled" } : likeIts(shown);
  return [
    heading({
      title: titleOf(shown), parent: ["Operations", "#/operations"], beside: statusOf(shown), about: scopeOf(shown),
      actions: [
        bulk?.noun === "failure" && linkButton("Failures", "#/failures"),
        shown.action !== "dismiss" && linkButton("Runs since it began", withQuery("#/runs", runs)),
        status === "running" && visit.may("operate") && action("Stop", stop, { key: `stop ${id}` })],
    }),
    status === "canceled" && notice("plain", sentence(shown.reason.replace(/^it was canceled/, "it was stopped")), "."),
    shown.waits_for && notice("warn", `It is waiting for room in the pool ${shown.waits_for}, so that live runs do not queue behind it. `, h("a", { href: "#/pools" }, visit.may("author") ? "Resize or resume the pool" : "See the pool")),
    shown.runs?.failed > 0 && notice("bad",
      `${shown.runs.partial ? "At least " : ""}${plural(shown.runs.failed, "run")} ${failedWord(shown)}. `,
      !shown.version && shown.outdated > 0 && `${plural(shown.outdated, "run")} stayed on an older version than today's. To mend that, choose the latest version. `,
      failuresLink(shown)),
    card("Progress", progressOf(shown), facts({
      "Its runs": shown.runs && tallyOf(shown),
      Rule: link("rule", shown.rule), Workflow: link("workflow", shown.workflow),
      Version: bulk?.resumes && (shown.version ? "The latest" : "Each run's own"),
      Skipped: shown.skipped > 0 && `${count(shown.skipped)}, which had been acted on before`,
      Reached: status !== "done" && time(shown.reached),
      "Asked by": askerOf(shown), Begun: time(shown.created_at), Ended: time(shown.finished_at),
    })),
    refusals.length > 0 && card(["Refused", shown.refused > refusals.length && h("span.muted", `The first ${refusals.length} of ${count(shown.refused)}`)], table([
      ["What", (/** @type {Json} */ refusal) => link("run", refusal.run_id) || `The failure ${refusal.failure_id}`, "short"],
      ["Why", (/** @type {Json} */ refusal) => sentence(refusal.reason)],
    ], refusals)),
    !bulk && shown.refused > 0 && notice("warn", `${count(shown.refused)} could not be acted on. `,
      h("a", { href: withQuery("#/audit", shown.rule ? { rule: shown.rule } : { kind: "operation" }) }, "The audit trail says why")),
  ];
}
