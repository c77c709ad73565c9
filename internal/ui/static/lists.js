// Lists that follow the service, with their filters and their pages.
import { get, withQuery } from "./api.js";
import { h } from "./dom.js";
import { live } from "./live.js";
import { open } from "./navigation.js";
import { linkButton } from "./parts.js";

/** @import { Content, Json, Visit } from "./types.js" */
/** @import { Live } from "./live.js" */

/** @type {(item: Json) => unknown} */
const identityOf = (item) => item.id ?? item.position ?? item.name ?? item.key ?? item.index ?? item;

/**
 * One page of a list, with links to the others. The address holds the cursors of the way there, so Back and a shared link keep the place.
 * @param {Visit} visit
 * @param {string} route
 * @param {Record<string, unknown>} filter What the route is asked with.
 * @param {(items: Json[], refresh: () => Promise<void>, answer: Json) => Content} render It gets no items only if the whole list has none.
 * @param {{limit?: number, every?: number, labels?: string[]}} [options] labels are of the links to the first, previous and next page.
 * @returns {Promise<Live>}
 */
export function liveList({ signal, query, page }, route, filter, render, { limit = 50, every, labels = ["Newest", "Newer", "Older"] } = {}) {
  const cursors = query.cursor?.split(" ") ?? [];
  /** @type {(way: string[]) => string} */
  const at = (way) => withQuery(page, { ...query, cursor: way.join(" ") });
  const newer = at(cursors.slice(0, -1));

  /** @type {(list: Json, refresh: () => Promise<void>) => Content} */
  function draw(list, refresh) {
    if (!list.items.length && !list.next && cursors.length) return location.replace(newer) ?? null;
    const pager = h("nav.actions", { "aria-label": "Pages" },
      cursors.length > 1 && linkButton(labels[0], at([])),
      cursors.length > 0 && linkButton(labels[1], newer),
      list.next && linkButton(labels[2], at([...cursors, list.next])));
    if (!list.items.length && list.next) return [h("p.muted", "Nothing has been found so far. There is more to look through."), pager];
    return [render(list.items, refresh, list), pager];
  }
  const load = (/** @type {AbortSignal} */ bound) => get(withQuery(route, { ...filter, limit, cursor: cursors.at(-1) }), bound);
  return live(signal, load, draw, { every, rows: (list) => list.items.map(identityOf) });
}

/**
 * Controls whose values are the query of a page's address. Submitting the same values loads the page afresh.
 * @param {string} page
 * @param {...Content} controls
 * @returns {HTMLFormElement}
 */
export function filters(page, ...controls) {
  /** @param {Event} event */
  function apply(event) {
    event.preventDefault();
    open(withQuery(page, Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value).trim()]))));
  }
  /** @param {Event} event */
  const onchange = (event) => /** @type {Element} */ (event.target).matches("select, [type=checkbox]") && apply(event);
  const element = h("form.filters", { role: "search", onsubmit: apply, onchange }, controls);
  return element;
}
