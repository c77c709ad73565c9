// Fields that name something, in which a slip would quietly make or mean another thing.
import { confirmed } from "./dialogs.js";
import { h, newID } from "./dom.js";
import { input } from "./forms.js";

/** @type {(a: string, b: string) => number} How many letters must be added, removed or replaced. */
function distance(a, b) {
  let row = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) next.push(Math.min(next[j] + 1, row[j + 1] + 1, row[j] + (a[i] === b[j] ? 0 : 1)));
    row = next;
  }
  return row[b.length];
}

/**
 * @param {string} noun
 * @param {string} name
 * @param {string[]} known
 * @returns {string} That there is no such thing, with the nearest name; or "" if there is, or nothing is named.
 */
export function unknownName(noun, name, known) {
  if (!name || known.includes(name)) return "";
  const [nearest] = known.map((other) => ({ other, off: distance(name.toLowerCase(), other.toLowerCase()) })).sort((a, b) => a.off - b.off);
  return `There is no ${noun} “${name}”.${nearest?.off <= 2 ? ` Did you mean “${nearest.other}”?` : ""}`;
}

/**
 * Asks before saving something that names what does not exist.
 * @param {string} noun
 * @param {string[]} names
 * @param {string[]} known
 * @param {string} label Of the button that goes on, such as "Add the topic and save".
 */
export async function acceptUnknown(noun, names, known, label) {
  const doubts = [...new Set(names)].map((name) => unknownName(noun, name, known)).filter(Boolean);
  return !doubts.length || confirmed(doubts.join(" "), label, { decline: "Go back", danger: false });
}

/**
 * An input that offers the known names, and takes any other.
 * @param {string} name
 * @param {string | undefined} value
 * @param {string[]} known
 * @param {Record<string, unknown>} [props]
 * @returns {HTMLElement & {control: HTMLInputElement}}
 */
export function nameInput(name, value, known, props) {
  const list = h("datalist", { id: newID() }, known.map((option) => h("option", { value: option })));
  const control = input(name, value, { list: list.id, ...props });
  return Object.assign(h("div.named", control, list), { control });
}
