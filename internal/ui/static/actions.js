// Buttons and forms that call the service. Each acts once, and only on what the user aimed at.
import { h, show } from "./dom.js";
import { problem, toast } from "./parts.js";

/** @import { Content } from "./types.js" */

/** How long a person takes to notice that something has changed, in milliseconds. */
const reaction = 500;

/** Makes the second click of a double click, and a held key, press nothing. What is under them by then may be another button. */
export function ignoreRepeatedPresses() {
  /** @param {Event} event */
  const ignore = (event) => {
    if (!(/** @type {Element} */ (event.target).closest("button, a, dialog input[type=checkbox]"))) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", (event) => event.detail > 1 && ignore(event), true);
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && ignore(event), true);
}

/** @param {HTMLElement} button Keeps it from acting until the user has seen it where it now is. */
export function settle(button) {
  const until = (button.dataset.settling = String(performance.now() + reaction));
  setTimeout(() => button.dataset.settling === until && delete button.dataset.settling, reaction);
}

/**
 * @param {HTMLElement} button It is not disabled, since it would lose the keyboard's focus.
 * @param {() => unknown} work
 * @param {(error: Error) => void} onError
 */
async function whileBusy(button, work, onError) {
  if (button.ariaDisabled || button.dataset.settling) return;
  button.ariaDisabled = "true";
  try {
    await work();
    settle(button);
  } catch (error) {
    if (error.name !== "AbortError") onError(error);
  } finally {
    button.ariaDisabled = null;
  }
}

/** An id for one intent of the user. It is random by getRandomValues, since randomUUID needs HTTPS. */
const newIntent = () => [...crypto.getRandomValues(new Uint8Array(10))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/** @type {Map<string, string>} The ids of the actions that have been tried and have not succeeded. */
const unfinished = new Map();

/**
 * Gives work an id that stays the same until the work succeeds, so that a second try after a lost answer acts once.
 * @template T
 * @param {string} what
 * @param {(id: string) => T} work
 */
async function once(what, work) {
  const key = `${location.hash} ${what}`, id = unfinished.get(key) ?? newIntent();
  unfinished.set(key, id);
  const result = await work(id);
  unfinished.delete(key);
  return result;
}

/**
 * A button whose failure is shown as a toast.
 * @param {string} label
 * @param {(id: string) => unknown} work Its id is for the request; see {@link once}.
 * @param {{kind?: string | false, key?: string, title?: string}} [options] key tells it from others with its label.
 * @returns {HTMLButtonElement}
 */
export function action(label, work, { kind, key = label, title } = {}) {
  const onclick = () => whileBusy(button, () => once(key, work), (error) => toast(error.message, "bad"));
  const button = h("button", { type: "button", class: kind, title, "data-key": key, "data-action": true, onclick }, label);
  return button;
}

/**
 * A form that shows below its buttons what submit returns or throws. The last outcome goes when the next try starts.
 * @param {Content} fields
 * @param {Content} buttons
 * @param {(pressed: string, id: string) => Content | void | Promise<Content | void>} submit Gets the button's label, and an id
 *   that is the same for each try of the same values until one succeeds.
 * @returns {HTMLFormElement}
 */
export function form(fields, buttons, submit) {
  const outcome = h("div.outcome", { "aria-live": "polite" });
  let latest = 0;
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    const button = /** @type {HTMLButtonElement} */ (event.submitter);
    let turn = 0;
    /** @param {Content | void} content */
    const conclude = (content) => turn === latest && show(outcome, content);
    whileBusy(button, async () => {
      turn = ++latest;
      show(outcome);
      conclude(await once(JSON.stringify([button.value, ...new FormData(element)]), (id) => submit(button.value, id)));
    }, (error) => conclude(problem(error)) || outcome.scrollIntoView({ block: "nearest" }));
  }
  const element = h("form.stack", { onsubmit }, fields, h("div.actions", buttons), outcome);
  return element;
}

/**
 * @param {string} label
 * @param {boolean | "danger"} [primary]
 * @returns {HTMLButtonElement}
 */
export const submitButton = (label, primary = true) => h("button", { value: label, "data-key": `submit ${label}`, "data-action": true, class: primary === true ? "primary" : primary }, label);

/**
 * A button that copies a text.
 * @param {string} text
 * @param {string} [label]
 */
export const copyButton = (text, label = "Copy") => action(label, async () => {
  if (!navigator.clipboard) throw new Error("The browser allows copying only over HTTPS. Select the text and copy it by hand.");
  await navigator.clipboard.writeText(text);
  toast("Copied.");
});
