// The list of backfills and bulk work, and how one is put in words.
import { bulkActions } from "../bulk.js";
import { h } from "../dom.js";
import { count, plural, time, timeText } from "../format.js";
import { liveList } from "../lists.js";
import { badge, card, empty, heading, linkButton, table, to } from "../parts.js";
import { filterInWords } from "../selections.js";

/** @import { Json, Visit } from "../types.js" */
/** @import { Action } from "../bulk.js" */

/** @param {Json} operation Gives nothing for a backfill. */
export const bulkActionOf = ({ action }) => (action === "backfill" ? undefined : bulkActions[/** @type {Action} */ (action)]);

/** @param {Json} operation */
export function titleOf(operation) {
  const bulk = bulkActionOf(operation);
  if (bulk) return `${bulk.verb} ${plural(operation.total, bulk.noun)}`;
  return operation.rule ? `Backfill the rule ${operation.rule}` : `Backfill the schedule of ${operation.workflow}`;
}

/** @param {Json} operation Gives its filter or its period. */
export function scopeOf(operation) {
  const bulk = bulkActionOf(operation);
  return bulk ? filterInWords(operation.filter ?? {}, bulk.noun) : `From ${timeText(operation.since)} to ${timeText(operation.until)}`;
}

/** @param {Json} operation An operation is "stopped", so that it is not mistaken for the runs that it cancels. One that is done is not green, since its runs may have failed. */
export const statusOf = ({ status }) => (status === "running" ? badge(status) : badge(status === "canceled" ? "stopped" : status, "plain"));

/** @param {Json} operation */
export const askerOf = ({ client, by }) => (by && by !== client ? `${client} (${by})` : client);

/** @param {Json} operation */
export function progressOf({ status, total, done, refused, rule, since, until, reached }) {
  // The total of a rule's backfill is only what it has found so far, so that goes by the time that it has reached.
  const open = rule && status !== "done";
  const share = open ? (Date.parse(reached ?? since) - Date.parse(since)) / (Date.parse(until) - Date.parse(since) || 1) : total ? (done + refused) / total : 1;
  const left = refused / (done + refused || 1);
  const part = (/** @type {string} */ tone, /** @type {number} */ size) => h("span", { class: tone, style: { width: `${100 * share * size}%` } });
  return h("div",
    open || done === total ? `${count(done)} done` : `${count(done)} of ${count(total)} done`, refused > 0 && `, ${count(refused)} refused`,
    h("div.progress", { role: "progressbar", "aria-label": "Progress", "aria-valuenow": String(Math.round(100 * share)) },
      part("busy", 1 - left), part("warn", left)));
}

/** @param {Visit} visit */
export async function operations(visit) {
  const none = () => empty("No operations yet",
    "Acting on many failures or runs at once makes an operation. So does a backfill, which starts on the page of a rule or of a scheduled workflow.",
    linkButton("See the failures", "#/failures"));
  /** @type {[string, (operation: Json) => unknown, string?][]} */
  const columns = [
    ["What", (operation) => [h("a", { href: to.operation(operation.id) }, titleOf(operation)), h("p.hint", scopeOf(operation))], "wide"],
    ["Status", statusOf],
    ["Progress", progressOf],
    ["Asked by", askerOf],
    ["Begun", (operation) => time(operation.created_at)],
  ];
  return [
    heading({ title: "Operations", about: "Backfills and bulk work, newest first. They go on in the background, also after a restart." }),
    await liveList(visit, "v1/operations", {}, (items) => card(null, items.length ? table(columns, items) : none())),
  ];
}
