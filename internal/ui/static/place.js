// Redrawing a part of a page without taking from the user what they were doing in it.
import { settle } from "./actions.js";

/**
 * Each element that can be told apart, under its key and how many with that key came before it.
 * @param {Element} root
 * @returns {Map<string, any>}
 */
function keyed(root) {
  /** @type {Map<string | null, number>} */
  const seen = new Map();
  return new Map([...root.querySelectorAll("[data-key], [href], [name]")].map((element) => {
    const key = element.getAttribute("data-key") ?? element.getAttribute("href") ?? element.getAttribute("name");
    seen.set(key, (seen.get(key) ?? 0) + 1);
    return [`${seen.get(key)} ${key}`, element];
  }));
}

/** @param {Element} element */
function spotOf(element) {
  const { left, top } = element.getBoundingClientRect();
  return `${Math.round(left)} ${Math.round(top)}`;
}

/**
 * Runs change, and gives the new elements the focus, opening and scrolling of those that they replace.
 * A button that is new or has moved does not act at once, since a press that is under way was meant for something else.
 * @param {Element} root
 * @param {() => void} change
 * @param {{typing?: boolean}} [options] With typing, they also get the text that was typed.
 */
export function keepingPlace(root, change, { typing = false } = {}) {
  const before = new Map([...keyed(root)].map(([key, element]) => [key, {
    element, open: element.open, focused: element === document.activeElement, left: element.scrollLeft, top: element.scrollTop,
    spot: element.matches("[data-action]") && spotOf(element),
  }]));
  change();
  const after = keyed(root);
  for (const [key, { element: old, open, focused, left, top }] of before) {
    const element = after.get(key);
    if (!element) continue;
    if (open !== undefined) element.open = open;
    if (typing && old.matches("textarea, input:not([type=checkbox])") && old.value !== old.defaultValue) {
      element.value = old.value;
      if (old.selectionStart !== null) element.setSelectionRange(old.selectionStart, old.selectionEnd);
    }
    if (left || top) element.scrollTo(left, top);
    if (focused) element.focus({ preventScroll: true });
  }
  for (const [key, element] of after) {
    const old = before.get(key);
    if (element.matches("[data-action]") && (old?.spot !== spotOf(element) || old.element.matches("[aria-disabled], [data-settling]"))) settle(element);
  }
}
