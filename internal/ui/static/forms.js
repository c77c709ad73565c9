// Fields, and buttons that call the service.
import { withQuery } from "./api.js";
import { h, newID, show } from "./dom.js";
import { sentence } from "./format.js";
import { problem, toast } from "./parts.js";

const verbatim = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

export const input = (name, value, props) => h("input", { name, value, ...verbatim, ...props });

/** Options are values, or pairs of a value and its label. */
export function select(name, options, chosen, props) {
  const option = ([value, label = value]) => h("option", { value, selected: value === chosen }, label);
  return h("select", { name, ...props }, options.map((item) => option([item].flat())));
}

export const checkbox = (name, label, checked) => h("label.check", h("input", { type: "checkbox", name, checked }), label);

/** A labelled control. Its complain method shows what is wrong with it, or clears that. */
export function field(label, control, hint) {
  const target = control.querySelector("textarea") ?? control;
  const complaint = h("p.complaint", { id: newID(), "aria-live": "polite" });
  target.id = newID();
  target.setAttribute("aria-describedby", complaint.id);
  const element = h("div.field", h("label", { for: target.id }, label), control, complaint, hint && h("p.hint", hint));
  element.complain = (message) => {
    if (complaint.textContent !== sentence(message ?? "")) show(complaint, message && sentence(message));
    target.setAttribute("aria-invalid", Boolean(message));
  };
  return element;
}

/** A text area for code. Its point method underlines from a line and column, or clears that. */
export function codeArea(name, text, props) {
  // The area lies over an invisible copy of its text, which gives it its height and carries the mark.
  const copy = h("pre", { "aria-hidden": "true" });
  const area = h("textarea", { name, ...verbatim, ...props, oninput: () => point() }, text);
  function point({ line, column } = {}) {
    const lines = `${area.value} `.split("\n");
    if (!lines[line - 1]) return show(copy, lines.join("\n"));
    const characters = [...lines[line - 1]];
    const [, word, rest] = /^(\S+|\s?)(.*)$/s.exec(characters.slice(column - 1).join(""));
    show(copy, [...lines.slice(0, line - 1), characters.slice(0, column - 1).join("")].join("\n"),
      h("mark", word || " "), [rest, ...lines.slice(line)].join("\n"));
  }
  point();
  const setText = (value) => ((area.value = value), point());
  return Object.assign(h("div.code-area", copy, area), { area, point, setText });
}

// A disabled button would lose the keyboard's focus.
async function whileBusy(button, work, onError) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") onError(error);
  } finally {
    button.ariaDisabled = null;
  }
}

/** A button whose failure is shown as a toast. key tells it from others with its label. */
export function action(label, work, { kind, key = label } = {}) {
  const onclick = () => whileBusy(button, work, (error) => toast(error.message, "bad"));
  const button = h("button", { type: "button", class: kind, "data-key": key, onclick }, label);
  return button;
}

/** A form that shows below its buttons what submit returns or throws. submit gets the pressed button's value. */
export function form(fields, buttons, submit) {
  const outcome = h("div.outcome", { "aria-live": "polite" });
  const onsubmit = (event) => {
    event.preventDefault();
    const button = event.submitter;
    whileBusy(button, async () => show(outcome, await submit(button.value)), (error) => show(outcome, problem(error)));
  };
  return h("form.stack", { onsubmit }, fields, h("div.actions", buttons), outcome);
}

export const submitButton = (label, primary = true) => h("button", { value: label, class: primary && "primary" }, label);

/** Controls whose values are the query of a page's address. */
export function filters(page, ...controls) {
  const apply = (event) => {
    event.preventDefault();
    for (const search of element.querySelectorAll("[type=search]")) search.value = search.value.trim();
    location.hash = withQuery(page, Object.fromEntries(new FormData(element)));
  };
  const element = h("form.filters", { role: "search", onsubmit: apply, onchange: (event) => event.target.matches("select") && apply(event) }, controls);
  return element;
}

/** Asks before something that cannot be undone. */
export function confirmed(question, label) {
  return new Promise((resolve) => {
    const answer = (value) => () => dialog.close(value);
    const dialog = h("dialog", { "aria-label": label, onclose: () => (dialog.remove(), resolve(dialog.returnValue === "yes")) },
      h("p", question),
      h("div.actions", h("button", { onclick: answer("no") }, "Keep it"), h("button.danger", { onclick: answer("yes") }, label)));
    document.body.append(dialog);
    dialog.showModal();
  });
}
