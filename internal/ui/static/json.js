// @ts-nocheck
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

/**
 * An object whose keys stay in the order given. A plain one would put those that look like integers first.
 * @param {[string, unknown][]} entries
 * @returns {any}
 */
export function ordered(entries) {
  const object = Object.fromEntries(entries), keys = [...new Set(entries.map(([key]) => key))];
  if (Object.keys(object).every((key, i) => key === keys[i])) return object;
  return new Proxy(object, { ownKeys: () => [...new Set([...keys.filter((key) => Object.hasOwn(object, key)), ...Reflect.ownKeys(object)])] });
}

/** @type {(value: unknown) => boolean} */
export const isMap = (value) => value?.constructor === Object;

const keepDigits = (_, value, { source }) => (typeof value === "number" && String(value) !== source ? new Digits(source) : value);

export function parse(text) {
  const plain = JSON.parse(text, keepDigits);
  if (!/"\d+"\s*:/.test(text)) return plain;
  // With a letter in front, no key looks like an integer until its object has been given its order.
  const lettered = text.replace(/"([^"\\]*(?:\\.[^"\\]*)*)"(\s*:)?/g, (whole, key, colon) => (colon ? `"k${key}":` : whole));
  return JSON.parse(lettered, (key, value, context) => (isMap(value)
    ? ordered(Object.entries(value).map(([name, inner]) => [name.slice(1), inner]))
    : keepDigits(key, value, context)));
}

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
