// The line at the top of the window that says why the page may be out of date.
import { h, show } from "./dom.js";

/** @type {Map<object, {text: string, tone: "bad" | "plain"}>} */
const reasons = new Map();

/**
 * Sets or clears one source's reason. A bad one is shown before a plain one.
 * @param {object} source
 * @param {string} [text]
 * @param {"bad" | "plain"} [tone]
 */
export function setStatus(source, text, tone = "bad") {
  if (text) reasons.set(source, { text, tone });
  else reasons.delete(source);
  const all = [...reasons.values()], first = all.find((reason) => reason.tone === "bad") ?? all[0];
  const line = /** @type {HTMLElement} */ (document.getElementById("status"));
  if (line.textContent !== (first?.text ?? "")) show(line, first && h("div.notice", { class: first.tone }, first.text));
}

/** How long an answer may take before the page says that it is waiting. */
const slow = 4000;

/**
 * Says so while some work takes long.
 * @template T
 * @param {Promise<T>} work
 * @param {string} text
 * @returns {Promise<T>}
 */
export function sayIfSlow(work, text) {
  const timer = setTimeout(() => setStatus(work, text), slow);
  return work.finally(() => {
    clearTimeout(timer);
    setStatus(work);
  });
}
