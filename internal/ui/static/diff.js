// What changed between two texts, line by line.
import { h } from "./dom.js";

/** @typedef {{start: number, end: number, lines: string[]}} Change It puts lines in place of those from start up to end. */

/** Past this many pairs of lines, all that lies between the first and the last difference is one change. */
const mostPairs = 4_000_000;

/**
 * @param {string[]} old
 * @param {string[]} now
 * @returns {Change[]}
 */
function changesOf(old, now) {
  let first = 0, oldEnd = old.length, nowEnd = now.length;
  while (first < oldEnd && first < nowEnd && old[first] === now[first]) first++;
  while (oldEnd > first && nowEnd > first && old[oldEnd - 1] === now[nowEnd - 1]) [oldEnd, nowEnd] = [oldEnd - 1, nowEnd - 1];
  const a = old.slice(first, oldEnd), b = now.slice(first, nowEnd), width = b.length + 1;
  if (a.length * b.length > mostPairs) return [{ start: first, end: oldEnd, lines: b }];

  // How many lines the rests of the two texts have in common, from each pair of places.
  const common = new Uint16Array((a.length + 1) * width);
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i * width + j] = a[i] === b[j] ? common[(i + 1) * width + j + 1] + 1 : Math.max(common[(i + 1) * width + j], common[i * width + j + 1]);
    }
  }
  /** @type {Change[]} */
  const changes = [];
  /** @type {Change | undefined} */
  let open;
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (i < a.length && a[i] === b[j]) {
      [i, j, open] = [i + 1, j + 1, undefined];
      continue;
    }
    if (!open) changes.push((open = { start: first + i, end: first + i, lines: [] }));
    if (j === b.length || (i < a.length && common[(i + 1) * width + j] >= common[i * width + j + 1])) open.end = first + ++i;
    else open.lines.push(b[j++]);
  }
  return changes;
}

/**
 * Puts together two edits of one text.
 * @param {string} base
 * @param {string} mine
 * @param {string} theirs
 * @returns {string | undefined} Nothing if both have changed the same lines, in different ways.
 */
export function merge(base, mine, theirs) {
  const lines = base.split("\n");
  const all = [mine, theirs].flatMap((text) => changesOf(lines, text.split("\n")));
  const distinct = [...new Map(all.map((change) => [JSON.stringify(change), change])).values()].sort((a, b) => a.start - b.start || a.end - b.end);
  const merged = [];
  let done = 0, previous;
  for (const change of distinct) {
    if (change.start < done || change.start === previous?.start) return undefined;
    merged.push(lines.slice(done, change.start), change.lines);
    [done, previous] = [change.end, change];
  }
  return [...merged, lines.slice(done)].flat().join("\n");
}

/**
 * Shows the changed lines, with a few around each.
 * @param {string} before
 * @param {string} after
 * @returns {HTMLElement}
 */
export function diffView(before, after) {
  const around = 2, lines = before.split("\n"), changes = changesOf(lines, after.split("\n"));
  if (!changes.length) return h("p.muted", "The text is the same.");
  /** @type {(tag: string, sign: string, texts: string[]) => HTMLElement[]} */
  const rows = (tag, sign, texts) => texts.map((text) => h(tag, `${sign} ${text}`));
  /** @type {(from: number, to: number) => HTMLElement[]} */
  function unchanged(from, to) {
    const head = from === 0 ? 0 : around, tail = to === lines.length ? 0 : around;
    if (to - from <= head + tail + 1) return rows("span", " ", lines.slice(from, to));
    return [...rows("span", " ", lines.slice(from, from + head)), h("span.muted", "⋯"), ...rows("span", " ", lines.slice(to - tail, to))];
  }
  return h("pre.code.diff", { tabindex: 0 },
    changes.map(({ start, end, lines: added }, i) => [unchanged(changes[i - 1]?.end ?? 0, start), rows("del.bad", "−", lines.slice(start, end)), rows("ins.good", "+", added)]),
    unchanged(changes[changes.length - 1].end, lines.length));
}
