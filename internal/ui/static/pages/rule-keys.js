// What a rule holds now: the events of each key at its gate, and its queue.
import { submitButton } from "../actions.js";
import { path } from "../api.js";
import { h } from "../dom.js";
import { count, plural, time } from "../format.js";
import { input } from "../forms.js";
import { filters, liveList } from "../lists.js";
import { card, empty, notice, table, to } from "../parts.js";

/** @import { Key } from "../described.js" */
/** @import { Content, Json, Visit } from "../types.js" */

/** @type {Record<string, string>} */
const atItsTime = { act: "acts", expire: "expires", close: "closes" };

/**
 * @param {Visit} visit
 * @param {Json} rule
 * @param {Key | undefined} gate
 * @returns {Promise<Content>}
 */
export async function heldNow(visit, rule, gate) {
  const { q } = visit.query;
  /** @param {Json} event */
  const eventLink = ({ message_id: id }) => h("a.id", { href: to.message(id, rule.name), title: id }, id);

  /** @param {Json} queue */
  const queueCard = ({ count: n, first }) => card("Queue",
    h("p", `${plural(n, "event")} ${n === 1 ? "waits" : "wait"} `, rule.paused ? "until the rule is resumed" : "for earlier events to be decided", first[0] && [", since ", time(first[0].time)], "."),
    h("p.meta", first.map(eventLink), first.length > 0 && n > first.length && h("span.muted", `and ${count(n - first.length)} more`)));

  /** @type {[string, (key: Json) => Content, string?][]} */
  const columns = [
    ["Key", ({ key }) => (key ? h("code", key) : h("span.muted", gate && rule[gate.key].key ? "Empty, or not recorded" : "All events"))],
    ["Events", ({ held }) => count(held), "number"],
    ["Since", ({ first }) => first && time(first.time)],
    ["First event", ({ first }) => first && eventLink(first), "short"],
    ["Waits for", ({ waits_for: what }) => what],
    ["Due", ({ due, then }) => [time(due), h("span.muted", rule.paused ? " at the earliest" : `, then it ${atItsTime[then]}`)]],
  ];

  const actsAtOnce = gate?.key === "window" && (rule.window.fire ?? "first").toLowerCase() === "first";
  const nothing = () => (q ? empty("No key that holds events has this text", "")
    : !gate ? empty("Nothing is held", "This rule has no gate, so it holds events only while it is paused.")
      : empty("Nothing is held", actsAtOnce ? "This window acts on the first event and holds none. Search for a whole key to see whether its interval is open." : `The events that its ${gate.key} holds back appear here, by key.`));

  try {
    const list = await liveList(visit, path`v1/rules/${rule.name}/keys`, { q }, (items, _, { queue }) => [
      queue && queueCard(queue),
      (items.length > 0 || gate || !queue) && card(null, items.length ? table(columns, items) : nothing()),
    ], { labels: ["First", "Previous", "Next"] });
    return [
      gate && filters(visit.page, input("tab", "held", { type: "hidden" }), input("q", q, { type: "search", placeholder: "Key", "aria-label": "Key", class: "grow" }), submitButton("Search", false)),
      list,
    ];
  } catch (error) {
    if (![403, 409].includes(error.status)) throw error;
    return notice("warn", error.status === 403 ? `What it holds cannot be shown: ${error.message}` : "What it holds can be shown once the rule is mended.");
  }
}
