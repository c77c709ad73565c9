// Writes a form's values into YAML text. Only the lines of the keys that changed are written anew, so the others keep their comments.
import { isMap } from "../json.js";

/** @import { Json } from "../types.js" */

/** @type {(a: Json, b: Json) => boolean} */
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

const unprintable = /[\p{C}\u2028\u2029]/u;

/** @type {(text: string) => boolean} Whether YAML reads it, without quotes, as this text. */
const isPlain = (text) => /^[\p{L}_$(]/u.test(text) && !/:\s|\s#|[:\s]$|^(true|false|null)$/i.test(text) || /^\d+[a-z]+$/.test(text) && !/^0[xo]/.test(text);

/** @type {(value: Json) => string} JSON leaves some characters as they are that YAML would refuse, or take for a line's end. */
const quoted = (value) => JSON.stringify(value).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, (odd) => `\\u${odd.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** @type {(value: Json) => string} */
function inline(value) {
  if (typeof value === "string" && !unprintable.test(value)) return isPlain(value) ? value : `'${value.replaceAll("'", "''")}'`;
  if (Array.isArray(value)) return `[${value.map((item) => (typeof item === "string" && /^[\w.$]+$/.test(item) ? inline(item) : quoted(item))).join(", ")}]`;
  return quoted(value);
}

/** @type {(lines: string[], by?: string) => string[]} */
const indented = (lines, by = "  ") => lines.map((line) => line && by + line);

/** @type {(key: string, value: Json) => string[]} */
function linesOf(key, value) {
  const head = `${inline(key)}:`;
  if (isMap(value) && Object.keys(value).length) return [head, ...indented(linesOfMap(value))];
  const lines = typeof value === "string" ? value.split("\n") : [];
  const isBlock = lines.length > 1 && /^\S.*\S$/s.test(value) && !lines.some((line) => unprintable.test(line));
  return isBlock ? [`${head} |-`, ...indented(lines)] : [`${head} ${inline(value)}`];
}

/** @type {(values: Json) => string[]} */
const linesOfMap = (values) => Object.entries(values).flatMap(([key, value]) => (value === undefined ? [] : linesOf(key, value)));

/** @type {(values: Json) => string} */
export const yamlOf = (values) => linesOfMap(values).map((line) => `${line}\n`).join("");

/**
 * Cuts the lines of a map into those of each key, and the comments and blank lines between them, which have no key.
 * @param {string[]} lines
 * @returns {{key?: string, lines: string[]}[]}
 */
function blocksOf(lines) {
  /** @type {{key?: string, lines: string[]}[]} */
  const blocks = [];
  /** @type {string[]} */
  let between = [];
  for (const line of lines) {
    const key = /^([\p{L}\p{N}_-]+):(\s|$)/u.exec(line)?.[1];
    if (key) blocks.push({ lines: between.splice(0) }, { key, lines: [line] });
    else if (!blocks.length || /^(#|\s*$)/.test(line)) between.push(line);
    else blocks[blocks.length - 1].lines.push(...between.splice(0), line);
  }
  return [...blocks, { lines: between }];
}

/** @type {(line: string) => string} The comment after a key's value, unless that is in brackets. */
const commentOn = (line) => /^[^:]+:(?:\s+(?:"(?:\\.|[^"\\])*"|'(?:''|[^'])*'|[^"'[{#\s].*?))??(\s+#.*)$/.exec(line)?.[1] ?? "";

/** @type {(lines: string[], before: Json, after: Json) => string[]} */
function rewritten(lines, before, after) {
  const blocks = blocksOf(lines);
  // The keys cannot be told apart by their lines, as between braces.
  if (!same(blocks.flatMap(({ key }) => key ?? []), Object.keys(before))) return linesOfMap(after);
  const kept = blocks.flatMap(({ key, lines: [head, ...body] }) => {
    if (!key || same(before[key], after[key])) return head === undefined ? [] : [head, ...body];
    if (after[key] === undefined) return [];
    const indent = /^ */.exec(body.find((line) => /^\s*[^\s#]/.test(line)) ?? "")?.[0];
    if (!indent || !/^[^:]+:\s*(#.*)?$/.test(head) || !isMap(before[key]) || !isMap(after[key]) || same(after[key], {})) {
      const [first, ...rest] = linesOf(key, after[key]);
      return [first + commentOn(head), ...rest];
    }
    const inner = body.map((line) => (line.startsWith(indent) ? line.slice(indent.length) : line.trimStart()));
    return [head, ...indented(rewritten(inner, before[key], after[key]), indent)];
  });
  return [...kept, ...Object.keys(after).flatMap((key) => (Object.hasOwn(before, key) || after[key] === undefined ? [] : linesOf(key, after[key])))];
}

/**
 * @param {string} text
 * @param {Json} before The map that the text says.
 * @param {Json} after What it is to say.
 */
export function withValues(text, before, after) {
  if (same(before, after)) return text;
  // One key may depend on another's anchor, and nothing may follow the mark of a document's end.
  if (!text.trim() || /(^|[\s[{,])&\S|^\.\.\./m.test(text)) return yamlOf(after);
  return `${rewritten(text.replace(/\n$/, "").split("\n"), before, after).join("\n")}\n`;
}
