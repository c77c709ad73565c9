// @ts-nocheck
// Controls, and the labels and complaints around them.
import { h, newID, show } from "./dom.js";
import { sentence } from "./format.js";

const verbatim = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

// Spaces alone do not fill a required field.
const filled = { pattern: String.raw`.*\S.*`, title: "This cannot be blank." };

export const input = (name, value, props) => h("input", { name, value, ...verbatim, ...(props?.required && filled), ...props });

/** Options are values, or pairs of a value and its label. */
export function select(name, options, chosen, props) {
  const option = ([value, label = value]) => h("option", { value, selected: value === chosen }, label);
  return h("select", { name, ...props }, options.map((item) => option([item].flat())));
}

export const checkbox = (name, label, checked) => h("label.check", h("input", { type: "checkbox", name, checked }), label);

/** A labelled control. Its complain method shows what is wrong with it, or clears that. */
export function field(label, control, hint) {
  const target = control.querySelector("textarea, input") ?? control;
  const complaint = h("p.complaint", { id: newID(), "aria-live": "polite" });
  target.id = newID();
  target.setAttribute("aria-describedby", complaint.id);
  const element = h("div.field", h("label", { for: target.id }, label), control, complaint, hint && h("p.hint", hint));
  element.complain = (message) => {
    if (complaint.textContent !== sentence(message ?? "")) show(complaint, message && sentence(message));
    target.setAttribute("aria-invalid", Boolean(message));
  };
  return Object.assign(element, { control: target });
}
