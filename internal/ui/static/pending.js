// The counts in the menu, of what waits for a person.
import { get } from "./api.js";
import { h, show } from "./dom.js";
import { count } from "./format.js";

/** @import { Visit } from "./types.js" */

const every = 5000;

/** The counts outlive a page, so that the menu does not flicker. */
export const pendingCounts = { failures: h("span.badge.bad"), approvals: h("span.badge.warn") };

/** @type {string | undefined} */
let countedFor;

/** @param {Visit} visit Keeps the counts up to date while it lasts. */
export async function followPending({ me, may, signal }) {
  if (countedFor !== me.client) for (const badge of Object.values(pendingCounts)) show(badge);
  countedFor = me.client;
  while (may("read") && !signal.aborted) {
    // The page's own requests say if the service is in trouble.
    const pending = !document.hidden && (await get("v1/overview/pending", signal).catch(() => undefined));
    for (const [name, badge] of pending ? Object.entries(pendingCounts) : []) {
      show(badge, pending[name] > 0 && `${count(pending[name])}${pending[name] < pending.count_limit ? "" : "+"}`);
    }
    await new Promise((resume) => setTimeout(resume, every));
  }
}
