// JSON in which numbers keep their digits: one that JavaScript would spell otherwise keeps its text.
import { h } from "./dom.js";

/** Whether this browser can do that. */
export const exact = "rawJSON" in JSON;

class Digits {
  constructor(text) { this.text = text; }
  toJSON() { return JSON.rawJSON(this.text); }
  toString() { return this.text; }
  valueOf() { return Number(this.text); }
}

export const parse = (text) =>
  JSON.parse(text, (_, value, { source }) => (typeof value === "number" && String(value) !== source ? new Digits(source) : value));

export const pretty = (value) => JSON.stringify(value, null, 2);

/** A value on one line, cut short. */
export function brief(value, length = 120) {
  const text = JSON.stringify(value) ?? "";
  return text.length > length ? `${text.slice(0, length)}…` : text;
}

/** Reads what a user typed as one JSON object. */
export function parseObject(text) {
  const value = parse(text);
  if (text.trimStart()[0] !== "{") throw new Error("An event must be a JSON object, in { and }.");
  return value;
}

const tokens = /("(?:[^"\\]|\\.)*"(?::)?|-?\d[\d.eE+-]*|true|false|null)/;
const mostColoured = 50_000;

/** A value, indented and coloured. */
export function jsonView(value, key) {
  const text = pretty(value ?? null);
  const colour = (token) => h(token.endsWith(":") ? "span.key" : token[0] === '"' ? "span.string" : "span.literal", token);
  const parts = text.length > mostColoured ? text : text.split(tokens).map((part, i) => (i % 2 ? colour(part) : part));
  return h("pre.code", { tabindex: 0, "data-key": key }, parts);
}
