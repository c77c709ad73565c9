// The part of the overview that says what needs a person.
import { h } from "../dom.js";
import { count, plural, sentence } from "../format.js";
import { card, to } from "../parts.js";

/** @import { Content, Json } from "../types.js" */

/** @type {Record<string, string>} */
const states = { stalled: "is stalled", paused: "is paused", broken: "cannot work", aside: "has been set aside" };

/** @type {Record<string, string>} For those that the service gives no reason for. */
const consequences = {
  "pool paused": "Its runs stay queued.",
  "pool stalled": "It has work, and makes no progress.",
  "topic stalled": "Its events are not being decided.",
  "rule paused": "It keeps its matches for later.",
  "rule aside": "It cost too much, and is no longer tried.",
};

/** @type {(tone: string, href: string, title: string, note?: string) => Content} */
const row = (tone, href, title, note) => h("a", { href }, h("span.dot", { class: tone }), h("span", h("strong", title), note && h("span.muted", ` ${note}`)));

/** @type {(trouble: Json) => Content} */
function troubleRow({ kind, name, state, reason }) {
  const href = kind === "pool" ? "#/pools" : to[/** @type {"rule" | "topic" | "workflow"} */ (kind)](name);
  return row(state === "paused" ? "warn" : "bad", href, `The ${kind} “${name}” ${states[state]}.`, reason ? sentence(reason.split("\n")[0]) : consequences[`${kind} ${state}`]);
}

/** @type {(operation: Json) => Content} */
function operationRow({ id, action, rule, workflow, done, refused, total }) {
  const subject = action === "backfill" ? `A backfill of “${rule ?? workflow}”` : `A bulk ${action}`;
  return row("busy", to.operation(id), `${subject} is under way.`, `${count(done + refused)} of ${count(total)} so far.`);
}

/** @type {(overview: Json) => Content} */
export function attention({ now, count_limit: limit, troubles, operations }) {
  /** @type {(n: number, noun: string) => string} */
  const some = (n, noun) => `${n >= limit ? "At least " : ""}${plural(n, noun)}`;
  const rows = [
    now.failures > 0 && row("bad", "#/failures", `${some(now.failures, "failure")} to look at.`),
    now.approvals > 0 && row("warn", "#/approvals", `${some(now.approvals, "approval")} waiting for an answer.`),
    ...troubles.map(troubleRow),
    now.troubles > troubles.length && row("warn", "#/rules", `${count(now.troubles - troubles.length)} more are stalled, paused or broken.`),
    ...operations.map(operationRow),
  ].filter(Boolean);
  if (!rows.length) return h("p.all-well", h("span.dot.good"), "Nothing needs your attention.");
  return card("Needs attention", h("div.attention", rows));
}
