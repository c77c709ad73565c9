// The words for a run's nodes, steps and errors, which all parts of its page share.
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { badge, toneOf } from "../parts.js";

/** @import { Content, Json } from "../types.js" */
/** @import { Seen } from "./run.js" */

/** @type {(nodeOrAttempt: Json) => boolean} */
export const isUnderWay = ({ status, started_at: started }) => Boolean(started) && ["running", "waiting", "retrying"].includes(status);

/** @type {(step: string) => string} A step has its nodes' names escaped. */
export const stepText = (step) => decodeURIComponent(step.replaceAll("[undo]/", " (undo) → "));

/** @type {(step: string) => string | undefined} The node that a step computes, unless it lies in a fork or a loop. */
export const nodeOf = (step) => (/\[\d+]/.test(step) ? undefined : decodeURIComponent(step.slice(step.lastIndexOf("/") + 1)));

/** @type {(errorOrFailure: Json) => Content} */
export const responseText = ({ response_excerpt: excerpt }) => excerpt && h("p.message", h("span.muted", "The server answered "), h("code", excerpt));

/** @type {(error: Json) => Content} */
export const errorText = (error) => error && [h("p.message", badge(error.code, "bad"), " ", sentence(error.message)), responseText(error)];

/** @type {(seen: Seen, name: string, passed?: Set<string>) => boolean} A node that is used only inside a fork has no record of its own. */
function isInFork(seen, name, passed = new Set()) {
  passed.add(name);
  return seen.shape.edges.some((/** @type {Json} */ { from, to, call, undo }) => {
    if (undo) return to === name && !Object.hasOwn(seen.run.nodes, from) && !passed.has(from) && isInFork(seen, from, passed);
    return from === name && !passed.has(to) && (Object.hasOwn(seen.run.nodes, to) ? call : isInFork(seen, to, passed));
  });
}

/**
 * How a node has fared, in a word and a tone.
 * @type {(seen: Seen, name: string) => {word: string, tone: string}}
 */
export function lookOf(seen, name) {
  const { run, shape } = seen, node = Object.hasOwn(run.nodes, name) ? run.nodes[name] : undefined;
  const mayYetRun = !run.finished_at && run.status !== "undoing";
  const idle = (/** @type {string} */ word) => ({ word, tone: "plain idle" });
  if (!node) {
    if (isInFork(seen, name)) return { word: "for each item", tone: "plain" };
    if (shape.edges.some((/** @type {Json} */ edge) => edge.undo && edge.to === name)) return idle(run.finished_at ? "not run" : "if undone");
    return idle(mayYetRun ? "not yet" : "not run");
  }
  if (!node.started_at && !node.attempts && ["waiting", "canceled"].includes(node.status)) return idle(mayYetRun ? "not yet" : "not run");
  if (node.status === "skipped") return idle("skipped");
  if (node.covered) return { word: "error covered", tone: "warn" };
  if (run.undone?.includes(name)) return { word: "undone", tone: "accent" };
  if (node.status === "succeeded" && node.failed_items) return { word: "errors covered", tone: "warn" };
  return { word: node.status, tone: toneOf(node.status) };
}
