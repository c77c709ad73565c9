// @ts-nocheck
// Parts of a page that follow the service.
import { h, show } from "./dom.js";
import { clock, sentence } from "./format.js";
import { keepingPlace } from "./place.js";
import { sayIfSlow, setStatus } from "./status.js";

/** @typedef {HTMLElement & {refresh: () => Promise<void>}} Live */

// A request that hangs is given up, since a new one may reach an instance that answers.
const longestPoll = 30_000;

// The pointer is taken to be aiming for this long after it has moved.
const aiming = 2000;

/**
 * An element that shows render(await load()), and again whenever that changes, until the signal. The window says when it is behind.
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<any>} load
 * @param {(data: any, refresh: () => Promise<void>) => import("./types.js").Content} render
 * @param {{every?: number, isFinal?: (data: any) => unknown, rows?: (data: any) => unknown[]}} [options] rows names a list's rows, which are not moved under the pointer.
 * @returns {Promise<Live>}
 */
export async function live(signal, load, render, { every = 2000, isFinal, rows } = {}) {
  const content = h("div.stack");
  let shown, shownRows, latest = 0, pressed = false, final = false, moved = -Infinity, heard = new Date();

  function whyHeld(data) {
    const selection = getSelection();
    if (!selection.isCollapsed && content.contains(selection.anchorNode)) return "Updates are paused while text is selected.";
    const aimed = performance.now() - moved < aiming || content.querySelector(":is(a, button, label, input, summary):hover");
    if (rows && aimed && JSON.stringify(rows(data)) !== shownRows) return "The list has changed. It stays still while you point at it.";
  }

  async function update(bound, mayWait) {
    const turn = ++latest;
    const data = await load(bound);
    const text = JSON.stringify(data);
    if (turn !== latest || signal.aborted) return;
    heard = new Date();
    const held = mayWait && text !== shown && whyHeld(data);
    setStatus(content, held, "plain");
    final = isFinal?.(data) && !held && !pressed;
    // An element that is replaced between the press and the release gets no click.
    if (text === shown || held || (mayWait && pressed)) return;
    const draw = () => show(content, render(data, () => refresh(false)));
    if (shown === undefined) draw();
    else keepingPlace(content, draw, { typing: true });
    [shown, shownRows] = [text, JSON.stringify(rows?.(data))];
  }

  async function refresh(mayWait) {
    const behind = `What you see is from ${clock(heard)}.`;
    let timer;
    const bound = new AbortController(), givenUp = new Promise((_, reject) => (timer = setTimeout(reject, longestPoll, new Error("The service does not answer."))));
    try {
      await sayIfSlow(Promise.race([update(AbortSignal.any([signal, bound.signal]), mayWait), givenUp]), `The service is slow to answer. ${behind}`);
    } catch (error) {
      bound.abort();
      if (!signal.aborted) setStatus(content, `${sentence(error.message).replace(/\.?$/, ".")} ${behind}`);
    } finally {
      clearTimeout(timer);
    }
  }

  async function poll() {
    if (signal.aborted) return;
    const started = performance.now();
    // A final thing is looked at seldom, since someone else may take it up again.
    if (!document.hidden && (!final || Date.now() - heard > 5 * every)) await refresh(true);
    // The slower the service is, the less often it is asked.
    setTimeout(poll, Math.min(Math.max(every, 5 * (performance.now() - started)), Math.max(every, 10_000)));
  }

  content.addEventListener("pointerdown", () => (pressed = true));
  content.addEventListener("pointermove", ({ movementX, movementY }) => (movementX || movementY) && (moved = performance.now()));
  content.addEventListener("pointerleave", () => (moved = -Infinity));
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (pressed = false), { signal });
  document.addEventListener("visibilitychange", () => document.hidden || refresh(true), { signal });
  signal.addEventListener("abort", () => setStatus(content));
  await update(signal);
  setTimeout(poll, every);
  return Object.assign(content, { refresh: () => refresh(false) });
}
