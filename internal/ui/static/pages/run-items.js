// The items of one fork of a run, or the turns of a loop.
import { get, path, withQuery } from "../api.js";
import { h } from "../dom.js";
import { count, plural } from "../format.js";
import { input } from "../forms.js";
import { brief, jsonView } from "../json.js";
import { filters, liveList } from "../lists.js";
import { badge, card, empty, facts, folded, heading, to } from "../parts.js";
import { errorText, stepText } from "./run-nodes.js";
import { waitText } from "./run-waits.js";

/** @import { Content, Json, Visit } from "../types.js" */

/** @type {(kind: string) => string} */
const nounOf = (kind) => (kind === "loop" ? "turn" : "item");

/** @type {(run: Json, name: string, kind: string) => Content} It leads to those with errors, if there are any. */
export function itemsLink(run, name, kind) {
  const failed = run.nodes[name].failed_items, noun = nounOf(kind);
  return h("a", { href: withQuery(`${to.run(run.id)}/items`, { node: name, only: failed && "failed" }) }, failed ? `${plural(failed, noun)} with an error` : `its ${noun}s`);
}

/** @type {(step: Json) => Content} */
const stepBadge = ({ status, covered }) => (covered ? badge("error covered", "warn") : badge(status));

/** @type {(item: Json, run: Json) => Content} */
function row(item, run) {
  /** @type {Json[]} */
  const steps = item.steps;
  const failed = steps.find(({ error }) => error), wait = steps.find((step) => step.wait)?.wait;
  const outcome = wait ? ["Waits for ", waitText(wait, run)] : failed ? failed.error.message : h("code", brief(item.result));
  const status = item.status === "unrecorded" ? badge(run.finished_at ? "no result" : "no result yet") : stepBadge({ status: item.status, covered: item.status === "succeeded" && failed?.covered });
  return folded(`item ${item.index}`, [h("span.number", count(item.index)), status, h("code.clipped", brief(item.item)), h("span.clipped", outcome)],
    h("div.stack",
      facts({ Item: "item" in item && jsonView(item.item, `given ${item.index}`), Result: "result" in item && jsonView(item.result, `result ${item.index}`) }),
      h("ol.attempts", steps.map((step) => h("li",
        h("p.meta", h("strong", stepText(step.step)), stepBadge(step), step.attempts > 1 && h("span.muted", plural(step.attempts, "attempt"))),
        errorText(step.error),
        step.wait && h("p", "Waits for ", waitText(step.wait, run), "."),
        "result" in step && h("code", brief(step.result, 400))))),
      item.status === "unrecorded" && h("p.muted", "The run records an item once its calls have succeeded, or when it fails or waits. Of this one it has no such record.")));
}

/** @type {(visit: Visit) => Promise<Content>} */
export async function runItems(visit) {
  const { node, only } = visit.query, address = path`v1/runs/${visit.name}`;
  const [run, shape] = await Promise.all([get(address, visit.signal), get(`${address}/graph`, visit.signal)]);
  const noun = nounOf(shape.nodes.find((/** @type {Json} */ { name }) => name === node)?.kind);

  /** @type {(label: string, amount: number, value?: string) => Content} */
  const choice = (label, amount, value) =>
    h("a", { href: withQuery(visit.page, { node, only: value }), "aria-current": value === (only || undefined) && "true" }, `${label} (${count(amount)})`);
  const none = { failed: `No ${noun} has an error`, waiting: `No ${noun} is waiting` }[only] ?? `There are no ${noun}s`;
  const list = await liveList(visit, `${address}/items`, { node, only }, (items, _, { total, failed, waiting, failures_dropped: dropped }) => [
    h("div.between",
      h("nav.segments", { "aria-label": "Show" }, choice("All", total), choice("With an error", failed, "failed"), choice("Waiting", waiting, "waiting")),
      total > items.length && filters(visit.page, h("input", { type: "hidden", name: "node", value: node }),
        input("cursor", "", { type: "number", min: 0, max: total - 1, required: true, placeholder: "Number", "aria-label": `The ${noun} to go to` }), h("button", `Go to ${noun}`))),
    dropped && h("p.muted", `The run had more errors than it keeps, so some ${noun}s that had one are shown without it.`),
    card(null, items.length ? h("div.timeline.items", items.map((item) => row(item, run))) : empty(none, total ? "" : `${node} has not begun, or had nothing to do.`)),
  ], { labels: ["First", "Previous", "Next"] });
  const about = h("a", { href: to.run(run.id) }, "Back to the run of ", run.workflow);
  return [heading({ parent: ["Runs", "#/runs"], title: `${noun === "turn" ? "Turns" : "Items"} of “${node}”`, about }), list];
}
