// Questions that cover the page. Each closes, as if declined, when the user goes to another page.
import { form, submitButton } from "./actions.js";
import { h } from "./dom.js";

/** @import { Content } from "./types.js" */

/**
 * Shows a form in a dialog. A failure is shown in it, and what was typed stays.
 * @template T
 * @param {object} options
 * @param {Content} options.title It names the subject.
 * @param {Content} [options.fields]
 * @param {string} options.label Of the button that acts.
 * @param {string | null} [options.decline] The label of the other button, or null for none.
 * @param {boolean} [options.danger]
 * @param {(id: string) => T | Promise<T>} options.submit Gets an id, as a form's does.
 * @returns {Promise<T | undefined>} What submit gave, or undefined if the user declined.
 */
export function ask({ title, fields, label, decline = "Cancel", danger = false, submit }) {
  return new Promise((resolve) => {
    const opened = new AbortController();
    /** @param {T} [result] */
    function close(result) {
      resolve(result);
      opened.abort();
      dialog.close();
      dialog.remove();
    }
    const buttons = [decline && h("button", { type: "button", onclick: () => close() }, decline), submitButton(label, danger ? "danger" : true)];
    const dialog = h("dialog", { "aria-label": label, class: Boolean(fields) && "roomy", onclose: () => close() },
      form([h("h2", title), fields], buttons, async (_, id) => close(await submit(id))));
    for (const leaving of ["hashchange", "signed-out"]) addEventListener(leaving, () => close(), { signal: opened.signal });
    document.body.append(dialog);
    dialog.showModal();
  });
}

/**
 * Asks before something that cannot be undone.
 * @param {Content} question It names the subject.
 * @param {string} label
 * @param {{decline?: string, danger?: boolean}} [options]
 */
export const confirmed = async (question, label, { decline = "Cancel", danger = true } = {}) =>
  Boolean(await ask({ title: question, label, decline, danger, submit: () => true }));
