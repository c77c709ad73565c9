// The events that a topic keeps, on its page.
import { action } from "../actions.js";
import { get, path, withQuery } from "../api.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { input } from "../forms.js";
import { brief, jsonView } from "../json.js";
import { filters, liveList } from "../lists.js";
import { badge, card, empty, folded, linkButton, problem, to } from "../parts.js";
import { periodFilter } from "../period.js";

/** @import { Content, Json, Visit } from "../types.js" */

/**
 * @param {Visit} visit
 * @param {((sent: Json) => void) | undefined} reuse Puts an event in the form, if there is one.
 * @returns {Promise<{element: Content, refresh?: () => Promise<void>}>}
 */
export async function keptEvents(visit, reuse) {
  const { name, page, query: { since, match } } = visit, route = path`v1/topics/${name}/events`;
  /** @type {Set<string>} What the split events on this page were made from, where the user may see that. */
  const wholes = new Set();

  /** @type {(item: Json) => Content} */
  function copyButton({ position, event, sent, changed, split_from: whole }) {
    // What a topic has changed would be changed again, so only what was sent is offered.
    if (!reuse || !(sent || wholes.has(whole) || (event && !changed))) return null;
    const copy = async () => reuse(sent ?? (changed || !event ? (await get(route + path`/${position}`, visit.signal)).sent : event));
    return action("Copy to the form", copy, { key: `copy ${position}` });
  }

  /** @type {(item: Json) => Content} */
  function row(item) {
    const { position, message_id: id, event, sent, dropped } = item;
    return folded(`event ${position}`,
      [time(item.time), h("span.id", id), dropped ? badge(dropped) : h("code.clipped.muted", brief(event, 200))],
      h("div.stack",
        event && h("div", sent && h("p.hint", "As rules see it"), jsonView(event, `text ${position}`)),
        sent && h("div", h("p.hint", "As it was sent"), jsonView(sent, `sent ${position}`)),
        h("div.actions",
          linkButton("What happened to it?", to.message(id)),
          event && visit.may("author") && linkButton("Write a rule for it", withQuery("#/new-rule", { topic: name, position })),
          copyButton(item))));
  }

  /** @type {(items: Json[]) => Content} */
  function draw(items) {
    for (const item of items) if (item.sent && item.split_from) wholes.add(item.split_from);
    if (items.length) return h("div.events", items.map(row));
    if (since || match) return empty("No event fits", "A topic keeps its events for a limited time.", linkButton("Show all events", page));
    return empty("No events yet", reuse ? "Send one with the form on this page, and it appears here." : "They appear here as they arrive.");
  }

  // A match may go through many events, so it is tried again seldom.
  const list = await liveList(visit, route, { since, match }, draw, { limit: 25, every: match ? 15_000 : 3000 })
    .catch((error) => (error.status >= 422 ? problem(error) : Promise.reject(error)));
  const search = filters(page,
    h("div.search", input("match", match, { class: "mono", placeholder: 'A condition, such as order = "A-4711"', "aria-label": "Only events that match" }), h("button", "Find")),
    periodFilter({ since }, { hasEnd: false }));
  return { element: card("Events", search, list), refresh: list.refresh };
}
