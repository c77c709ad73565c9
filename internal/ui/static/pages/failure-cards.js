// The cards of the Failures page: one for a cause, and one for a single failure.
import { action } from "../actions.js";
import { call, get, path, withQuery } from "../api.js";
import { actInBulk, latestChoice } from "../bulk.js";
import { ask, confirmed } from "../dialogs.js";
import { h } from "../dom.js";
import { count, plural, sentence, time } from "../format.js";
import { jsonView } from "../json.js";
import { badge, folded, link, source, toast } from "../parts.js";
import { responseText } from "./run-nodes.js";

/** @import { Content, Json, Visit } from "../types.js" */

/**
 * What has failed, for one failure or for a group of them.
 * @param {Json} failure
 * @param {(kind: string, name: string) => Content} named Shows a name, as a link or as text.
 * @returns {Content}
 */
function titleOf({ kind, workflow, node, rule, topic, count: size = 1 }, named) {
  const [some, were] = size === 1 ? [(/** @type {string} */ noun) => `${/^[aeiou]/.test(noun) ? "An" : "A"} ${noun}`, "was"] : [(/** @type {string} */ noun) => plural(size, noun), "were"];
  const where = node && ` in the node ${node}`, often = size > 1 && `, ${count(size)} times`;
  /** @type {Record<string, () => Content>} */
  const titles = {
    run: () => [some("run"), " of ", named("workflow", workflow), " failed", where],
    undo: () => [some("run"), " of ", named("workflow", workflow), " could not be undone", where],
    match: () => ["The rule ", named("rule", rule), " matched, but could not act", often],
    record: () => [some("record"), " on ", named("topic", topic), " could not be read"],
    wait: () => [some("event"), " could not be offered to the waiting runs of ", named("workflow", workflow)],
    notice: () => [some("notice"), " of ", named("workflow", workflow), ` ${were} not delivered`],
    aside: () => [rule ? ["The rule ", named("rule", rule)] : "A wait", " was set aside", often],
    loss: () => ["Records on ", named("topic", topic), " were deleted before they were decided", often],
  };
  return titles[kind]();
}

/** @type {(failure: Json) => Content} */
const plainTitle = (failure) => titleOf(failure, (_, name) => name);

/** @type {(failure: Json) => boolean} */
const isOfRun = ({ kind }) => kind === "run" || kind === "undo";

/** @type {(label: string, element: Content) => Content} */
const part = (label, element) => element && h("span", h("span.muted", `${label} `), element);

/**
 * Today's version of a workflow, or null if it has been deleted.
 * @param {string} name
 * @param {AbortSignal} signal
 */
const workflowNamed = async (name, signal) => get(path`v1/workflows/${name}`, signal).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/**
 * @param {Visit} visit
 * @param {Json} group
 * @param {() => Promise<void>} refresh
 */
export function groupCard(visit, group, refresh) {
  const { id, kind, filter } = group;
  const subject = [plainTitle(group), group.rule && isOfRun(group) && `, started by the rule ${group.rule}`, `, with the code ${group.code}.`];
  async function redrive() {
    if (await actInBulk(visit, "redrive", filter, { subject, resumes: isOfRun(group), preferLatest: true })) await refresh();
  }
  const dismiss = async () => (await actInBulk(visit, "dismiss", filter, { subject })) && refresh();
  const all = group.count > 1 ? " all" : "";
  return h("article.card.failure",
    h("header",
      h("h2", titleOf(group, link), " ", badge(group.code, "bad")),
      visit.may("operate") && h("div.actions",
        kind !== "loss" && action(`Redrive${all}`, redrive, { kind: "primary", key: `redrive ${id}` }), action(`Dismiss${all}`, dismiss, { key: `dismiss ${id}` }))),
    h("p.message.sample-message", sentence(group.message)), responseText(group),
    h("p.meta",
      h("a", { href: withQuery("#/failures", { ...filter, view: "each" }) }, group.count > 1 ? `Show all ${count(group.count)}` : "Show it"),
      group.count > 1 ? [part("first", time(group.first_at)), part("last", time(group.last_at))] : time(group.last_at),
      kind !== "match" && kind !== "aside" && part("rule", link("rule", group.rule))));
}

/**
 * Watches a redriven run for a moment, since one that stays on a faulty version fails again at once.
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function sayHowItGoes(id, signal) {
  for (let pause = 50; pause < 1000; pause *= 2) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const run = await get(path`v1/runs/${id}`, signal);
    if (run.status === "succeeded") return toast("The run has now succeeded.");
    if (run.status === "failed" && run.undone && !run.undo_failed) return toast("The run has now been undone.");
    if (run.status === "failed") return toast(`The run has failed again, on version ${run.version}, and is back on this list.`, "bad");
  }
  toast("The run is under way again. If it fails, it comes back here.", "busy");
}

/**
 * Redrives one failure. If its run is not on the latest version, the user chooses.
 * @param {Visit} visit
 * @param {Json} failure
 */
async function redriveOne({ signal }, failure) {
  const send = (/** @type {boolean} */ latest) => call("POST", path`v1/failures/${failure.id}/redrive`, { body: latest ? { version: "latest" } : {} });
  if (!isOfRun(failure)) return await send(false), toast("It is being tried again. If it fails, it comes back here.", "busy");
  const [run, workflow] = await Promise.all([get(path`v1/runs/${failure.run_id}`, signal), workflowNamed(failure.workflow, signal)]);
  if (workflow && workflow.version !== run.version) {
    const latest = latestChoice(true, `The run is on version ${run.version}, and the latest is ${workflow.version}.`);
    const title = `Redrive the run ${failure.message_id ? `for ${failure.message_id}` : failure.run_id} of ${failure.workflow}?`;
    if (!(await ask({ title, fields: latest.element, label: "Redrive it", submit: () => send(latest.input.checked) }))) return;
  } else {
    await send(false);
  }
  await sayHowItGoes(failure.run_id, signal);
}

/**
 * @param {Visit} visit
 * @param {Json} failure
 * @param {Content} tick Its checkbox.
 * @param {() => Promise<void>} afterwards
 */
export function failureCard(visit, failure, tick, afterwards) {
  const { id, kind, event, data, data_base64: bytes } = failure;
  /** @param {() => Promise<unknown>} work Someone else may have got to the failure first, or the first answer may have been lost. */
  const thenRedraw = (work) => async () => {
    await work().catch((error) => (error.status === 404 ? toast("That failure has been redriven or dismissed already.", "plain") : Promise.reject(error)));
    await afterwards();
  };
  async function dismiss() {
    const which = failure.message_id ? ` for the message ${failure.message_id}` : failure.run_id && ` (${failure.run_id})`;
    if (!(await confirmed([plainTitle(failure), which, ". Take this failure off the list without trying it again?"], "Dismiss it"))) return;
    await call("DELETE", path`v1/failures/${id}`);
    toast("Dismissed.");
  }
  return h("article.card.failure",
    h("header",
      h("h2", tick, titleOf(failure, link), " ", badge(failure.code, "bad")),
      visit.may("operate") && h("div.actions",
        kind !== "loss" && action("Redrive", thenRedraw(() => redriveOne(visit, failure)), { key: `redrive ${id}` }),
        action("Dismiss", thenRedraw(dismiss), { key: `dismiss ${id}` }))),
    h("p.message", sentence(failure.message)), responseText(failure),
    h("p.meta", time(failure.time), part("run", link("run", failure.run_id)), kind !== "match" && part("rule", link("rule", failure.rule)), part("message", link("message", failure.message_id))),
    event && folded(`event ${id}`, "The event", jsonView(event, `text ${id}`)),
    bytes && folded(`record ${id}`, data ? "The record" : "The record, in Base64", source(data ?? bytes)));
}
