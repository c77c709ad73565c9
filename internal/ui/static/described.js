// Fields that are made from the definitions' own description, so that a new key needs no page code.
import { get } from "./api.js";
import { codeArea } from "./code-area.js";
import { h, show } from "./dom.js";
import { field, input, select } from "./forms.js";
import { isMap, ordered, parse } from "./json.js";
import { nameInput } from "./names.js";

/** @import { Json } from "./types.js" */

/**
 * @typedef {object} Key What package spec calls an Outline.
 * @property {string} key
 * @property {string} doc
 * @property {"text" | "expression" | "condition" | "duration" | "number" | "flag" | "word" | "list" | "map" | "group" | "any"} type
 * @property {boolean} [required]
 * @property {boolean} [short] A plain value in place of the whole group is this key's.
 * @property {string} [default]
 * @property {string[]} [words]
 * @property {string} [refers] The kind of definition that it names.
 * @property {string} [table] Keys of one table, such as "gate", exclude each other.
 * @property {Key[]} [keys] A group's.
 * @property {Key} [item] What a list or a map holds.
 */

/**
 * @typedef {object} Described
 * @property {HTMLElement} element
 * @property {() => Json} read Gives undefined if nothing is filled in, and the stored value as it was if nothing has been touched.
 * @property {(path: string[]) => Described | undefined} at Finds the field of a key inside it.
 * @property {(message?: string) => void} complain
 */

/**
 * @typedef {object} Wording
 * @property {Record<string, string>} [labels] By a key's path, such as "window.every". Others are made from the key.
 * @property {Record<string, string[]>} [known] The names of each kind of definition, to offer.
 * @property {string[]} [code] The paths of texts that have several lines.
 */

/** @type {(kind: string, signal: AbortSignal) => Promise<Key[]>} */
export const keysOf = async (kind, signal) => (await get("ui/kinds.json", signal))[kind];

/** @type {(value: Json) => string} The items of a list are expressions or names, so they take no quotes. */
const textOf = (value) => (Array.isArray(value) ? `[${value.map(textOf).join(", ")}]` : isMap(value) ? JSON.stringify(value) : String(value ?? ""));

/** @type {(text: string) => Json} Text that is no JSON is sent as it is, for the service to refuse. */
function jsonOrText(text) {
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/** @type {(key: Key, value: Json) => string} */
function shown({ type }, value) {
  if (type === "list") return [value ?? []].flat().map(textOf).join(", ");
  if (type === "any") return JSON.stringify(value) ?? "";
  // The service reads a bare number as milliseconds.
  return type === "duration" && /^[\d.]+$/.test(textOf(value)) ? `${value}ms` : textOf(value);
}

/** @type {(key: Key, text: string) => Json} */
function typed({ type }, text) {
  if (!text) return undefined;
  if (type === "list") return text.split(",").map((item) => item.trim()).filter(Boolean);
  return ["number", "flag", "any"].includes(type) ? jsonOrText(text) : text;
}

/** @type {(key: Key, name: string, text: string, wording: Wording) => HTMLElement} */
function controlOf(key, name, text, { known, code }) {
  const { type, required, words = ["true", "false"] } = key, placeholder = key.default ?? (type === "duration" ? "such as 30s or 5m" : undefined);
  if (code?.includes(name)) return codeArea(name, text, { required });
  if (type === "word" || type === "flag") {
    return select(name, [["", key.default ? `${key.default} (default)` : ""], ...words], words.find((word) => word === text.toLowerCase()), { required });
  }
  if (key.refers && known?.[key.refers]) return nameInput(name, text, known[key.refers], { required });
  if (type === "duration") return input(name, text, { required, placeholder, pattern: String.raw`.*[a-zA-Zµ].*|\s*0\s*`, title: "Give it a unit, as in 5s, 5m, 5h or 5d." });
  return input(name, text, { required, placeholder, inputmode: type === "number" && "numeric", class: ["expression", "condition", "any"].includes(type) && "mono" });
}

/** @type {(key: Key, name: string, wording: Wording) => string} */
const labelOf = ({ key }, name, { labels }) => labels?.[name] ?? key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " ");

/** @type {(key: Key, value: Json, name: string, wording: Wording) => Described} */
function plainField(key, value, name, wording) {
  const element = field(labelOf(key, name, wording), controlOf(key, name, shown(key, value), wording), key.doc);
  /** @type {HTMLInputElement} */
  const control = element.control, untouched = control.value;
  element.classList.toggle("whole", control.matches("textarea"));
  control.addEventListener("change", () => element.complain(control.validity.patternMismatch ? control.title : undefined));
  const read = () => (control.value === untouched ? (value ?? undefined) : typed(key, control.value.trim()));
  return { element, read, at: () => undefined, complain: element.complain };
}

/** @type {(fields: [string, Described][], path: string[]) => Described | undefined} */
function find(fields, [first, ...rest]) {
  const inner = fields.find(([key]) => key === first)?.[1];
  return inner?.at(rest) ?? inner;
}

/** @type {(key: Key, value: Json, name: string, wording: Wording) => Described} */
function groupField({ keys = [], required }, value, name, wording) {
  const short = keys.find((key) => key.short);
  const given = isMap(value) ? value : short && value !== undefined && value !== null ? { [short.key]: value } : {};
  const fields = keys.map((key) => /** @type {[string, Described]} */ (
    [key.key, describedField({ ...key, required: required && key.required }, given[key.key], name ? `${name}.${key.key}` : key.key, wording)]));
  const complaint = h("p.complaint.whole");
  function current() {
    const entries = [...new Map([...Object.entries(given), ...fields.map(([key, inner]) => /** @type {[string, Json]} */ ([key, inner.read()]))])];
    return ordered(entries.filter(([, inner]) => inner !== undefined));
  }
  const untouched = JSON.stringify(current());
  function read() {
    const now = current();
    return JSON.stringify(now) === untouched ? (value ?? undefined) : Object.keys(now).length ? now : undefined;
  }
  const element = h("div.fields.whole", fields.map(([key, inner], i) => (["group", "map"].includes(keys[i].type)
    ? h("fieldset.whole", h("legend", labelOf(keys[i], name ? `${name}.${key}` : key, wording)), h("p.hint", keys[i].doc), inner.element)
    : inner.element)), complaint);
  return { element, read, at: (path) => find(fields, path), complain: (message) => show(complaint, message) };
}

/** @type {(key: Key, value: Json, name: string, wording: Wording) => Described} */
function mapField({ item }, value, name, wording) {
  /** @type {{label: HTMLInputElement, inner: Described}[]} */
  const rows = [];
  const list = h("div.stack"), complaint = h("p.complaint");
  let made = 0;
  /** @type {(key: string, entry: Json) => HTMLInputElement} */
  function add(key, entry) {
    const place = `${name}.${made++}`;
    const row = { label: input(`${place} name`, key, { required: true }), inner: describedField({ .../** @type {Key} */ (item), key: "value" }, entry, place, wording) };
    const remove = () => (rows.splice(rows.indexOf(row), 1), element.remove(), list.dispatchEvent(new Event("input", { bubbles: true })));
    const element = h("div.fields.entry", field("Name", row.label), row.inner.element, h("button.link.whole", { type: "button", onclick: remove }, "Remove"));
    rows.push(row);
    list.append(element);
    return row.label;
  }
  for (const [key, entry] of Object.entries(value ?? {})) add(key, entry);
  return {
    element: h("div.stack.whole", list, h("div.actions", h("button", { type: "button", onclick: () => add("", undefined).focus() }, "Add one")), complaint),
    read: () => (rows.length ? ordered(rows.map(({ label, inner }) => [label.value.trim(), inner.read() ?? null])) : undefined),
    at: (path) => find(rows.map(({ label, inner }) => [label.value.trim(), inner]), path),
    complain: (message) => show(complaint, message),
  };
}

/**
 * The field, or group of fields, for one key. A group keeps the stored keys that it has no field for.
 * @param {Key} key A group's fields are required only if the group is.
 * @param {Json} value As it is stored.
 * @param {string} name Its path, which also names its controls. It is "" for a whole definition.
 * @param {Wording} [wording]
 * @returns {Described}
 */
export function describedField(key, value, name, wording = {}) {
  return (key.type === "group" ? groupField : key.type === "map" ? mapField : plainField)(key, value, name, wording);
}
