// What has been typed and not saved. A tab keeps it over links, reloads and sign-ins, for the client who typed it.

/** @import { Visit } from "./types.js" */

const prefix = "pollen-draft ";

/** @type {Set<string>} Drafts for which the browser had no room. They last until the next reload. */
const tooLarge = new Set();

/** @type {Map<string, string>} */
const texts = new Map(Object.entries(sessionStorage).filter(([key]) => key.startsWith(prefix)));

/**
 * @template T
 * @typedef {{get: () => T | undefined, set: (value: T) => void, drop: () => void}} Slot
 */

/**
 * The place of one draft.
 * @param {Visit} visit
 * @param {string} what It starts with "edit " if closing the tab over it is worth a question.
 * @returns {Slot<any>}
 */
export function draftOf({ me }, what) {
  const key = `${prefix}${what} of ${me.client}`;
  function drop() {
    texts.delete(key);
    tooLarge.delete(key);
    sessionStorage.removeItem(key);
  }
  /** @param {unknown} value */
  function set(value) {
    const text = JSON.stringify(value);
    drop();
    texts.set(key, text);
    try {
      sessionStorage.setItem(key, text);
    } catch {
      tooLarge.add(key);
    }
  }
  return { get: () => JSON.parse(texts.get(key) ?? "null") ?? undefined, set, drop };
}

export const hasUnsavedEdits = () => [...texts.keys()].some((key) => key.startsWith(`${prefix}edit `));

export function dropAllDrafts() {
  for (const key of texts.keys()) sessionStorage.removeItem(key);
  texts.clear();
}

let comingBack = false;

/** @param {string | URL} address Leaves for another site that sends the user back to this tab, where the drafts still are. */
export function leaveAndReturn(address) {
  comingBack = tooLarge.size === 0;
  location.assign(address);
}

addEventListener("beforeunload", (event) => hasUnsavedEdits() && !comingBack && event.preventDefault());

/**
 * Keeps the fields of a form that edits nothing stored, such as an event to send, and fills them in again. It never keeps a password.
 * @param {Visit} visit
 * @param {string} what
 * @param {HTMLFormElement} element
 */
export function keepFields(visit, what, element) {
  const draft = draftOf(visit, `fields ${what}`);
  const controls = () => /** @type {HTMLInputElement[]} */ ([...element.querySelectorAll("[name]:not([type=password], [type=checkbox])")]);
  const kept = new Map(draft.get());
  for (const control of controls().filter(({ name }) => kept.has(name))) {
    control.value = kept.get(control.name);
    control.dispatchEvent(new Event("input"));
  }
  element.addEventListener("input", () => draft.set(controls().map(({ name, value }) => [name, value])));
  return element;
}
