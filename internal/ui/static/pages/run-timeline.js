// A run's nodes in the order of their times. Each opens on its attempts and its result.
import { h } from "../dom.js";
import { duration, instant, plural, time } from "../format.js";
import { jsonView } from "../json.js";
import { badge, facts, folded } from "../parts.js";
import { itemsLink } from "./run-items.js";
import { errorText, isUnderWay, lookOf, nodeOf } from "./run-nodes.js";
import { waitText } from "./run-waits.js";

/** @import { Content, Json } from "../types.js" */
/** @import { Seen } from "./run.js" */

/** @param {string} name */
export function openNode(name) {
  const row = [...document.querySelectorAll("details")].find((element) => element.dataset.key === `node ${name}`);
  if (!row) return;
  row.open = true;
  row.querySelector("summary")?.focus();
}

/** @type {(attempts: Json[]) => Content} */
const attemptList = (attempts) => h("ol.attempts", attempts.map((attempt) => h("li",
  h("p.meta", h("strong", attempt.attempt ? `Attempt ${attempt.attempt}` : "Outside an attempt"), badge(attempt.status), time(attempt.started_at),
    !isUnderWay(attempt) && h("span.muted", duration(Number(attempt.duration_ms)))),
  errorText(attempt.error))));

/** @type {(seen: Seen, name: string, attempts: Json[]) => Content} */
function inside({ run, shape, logs }, name, attempts) {
  const node = run.nodes[name], wait = run.waits?.find((/** @type {Json} */ { step }) => step && nodeOf(step) === name);
  // An Airflow task has only a count of its attempts.
  const listed = attempts.length > 1 || attempts.some(({ error }) => error);
  return h("div.stack",
    facts({
      Started: time(node.started_at) || (node.attempts ? "At a time that was not recorded" : "It has not begun"),
      Undoes: shape.edges.find((/** @type {Json} */ edge) => edge.undo && edge.to === name)?.from,
      "Waits for": wait && waitText(wait, run),
      Result: node.omitted && (run.finished_at ? "Too large to keep" : "Too large to show while the run goes on"),
    }),
    listed ? attemptList(attempts) : run.error?.node === name && errorText(run.error),
    listed && logs.attempts_dropped && attempts.length < node.attempts && h("p.hint", `Of its ${plural(node.attempts, "attempt")}, the run has kept these.`),
    node.covered && h("p.muted", "In place of the error, on_error gave:"),
    "result" in node && !run.airflow && jsonView(node.result, `result ${name}`));
}

/**
 * @param {Seen} seen
 * @param {() => number} now The service's clock.
 * @returns {{element: HTMLElement, tick: () => void}} tick moves on the nodes that are under way.
 */
export function timeline(seen, now) {
  const { run, shape, logs } = seen;
  const attempts = Map.groupBy(/** @type {Json[]} */ (logs.attempts), ({ step }) => nodeOf(step));
  const kinds = new Map(shape.nodes.map((/** @type {Json} */ node) => [node.name, node.kind]));
  const rows = Object.entries(run.nodes)
    .map(([name, node]) => ({ name, node, look: lookOf(seen, name), start: node.started_at ? instant(node.started_at) : Number.MAX_VALUE, bar: h("i"), length: h("span.number") }))
    .sort((a, b) => a.start - b.start);
  const timed = rows.filter(({ node }) => node.started_at);

  function fit() {
    const lengths = timed.map(({ node, start }) => (isUnderWay(node) ? Math.max(now() - start, 0) : Number(node.duration_ms)));
    const span = timed.reduce((most, { start }, i) => Math.max(most, start - timed[0].start + lengths[i]), 0.001);
    timed.forEach(({ node, look, start, bar, length }, i) => {
      bar.className = look.tone;
      Object.assign(bar.style, { left: `${(99 * (start - timed[0].start)) / span}%`, width: `${(99 * lengths[i]) / span}%` });
      length.textContent = duration(isUnderWay(node) && lengths[i] > 1000 ? lengths[i] - (lengths[i] % 1000) : lengths[i]);
    });
  }
  fit();

  const list = rows.map(({ name, node, look, bar, length }) => folded(`node ${name}`, [
    h("span.name", name,
      node.attempts > 1 && h("span.muted", ` · ${plural(node.attempts, "attempt")}`),
      node.attempts > 0 && ["fork", "loop"].includes(kinds.get(name)) && [h("span.muted", " · "), itemsLink(run, name, kinds.get(name))]),
    h("span.track", node.started_at && bar), length, badge(look.word, look.tone),
  ], inside(seen, name, attempts.get(name) ?? [])));
  const none = run.finished_at ? "It ended before any node began." : "No node has been reported yet.";
  return { element: list.length ? h("div.timeline", list) : h("p.muted", none), tick: () => timed.some(({ node }) => isUnderWay(node)) && fit() };
}
