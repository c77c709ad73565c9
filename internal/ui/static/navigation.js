// Moving between pages, and coming back to the same place.

/** @type {Map<string, string>} The latest address of each page, with its filters. */
const latestAddress = new Map();

/** @type {Map<number, number>} How far each entry of the tab's history was scrolled. */
const scrolled = new Map();

/** @type {number | undefined} */
let shownEntry;

history.scrollRestoration = "manual";

/** @param {string} address Goes to a page, or loads it afresh if it is the present one. */
export function open(address) {
  if (new URL(address, location.href).hash === location.hash) dispatchEvent(new Event("reload-page"));
  else location.hash = address;
}

/** @param {string} page Gives its address as it was last seen. */
export const asLastSeen = (page) => latestAddress.get(page) ?? page;

/**
 * Notes the place that is being left. Call it just before the next page is drawn.
 * @param {string} page
 * @returns {number | undefined} How far to scroll, if the user has been at this entry before.
 */
export function arrive(page) {
  if (shownEntry !== undefined) scrolled.set(shownEntry, scrollY);
  if (!history.state) history.replaceState(performance.timeOrigin + performance.now(), "");
  latestAddress.set(page, location.hash || page);
  shownEntry = history.state;
  return scrolled.get(history.state);
}
