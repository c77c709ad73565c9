// The buttons of a run's page.
import { action } from "../actions.js";
import { path, post } from "../api.js";
import { codeArea } from "../code-area.js";
import { ask } from "../dialogs.js";
import { h } from "../dom.js";
import { field } from "../forms.js";
import { ordered, parse, pretty } from "../json.js";
import { to, toast } from "../parts.js";

/** @import { Content, Json, Visit } from "../types.js" */
/** @import { Seen } from "./run.js" */

/**
 * The parameters that differ from the run's own. A null leaves one out.
 * @type {(own: Json, text: string) => Json}
 */
function changedParams(own, text) {
  let typed;
  try {
    typed = parse(text.trim() || "{}");
  } catch (error) {
    throw new Error(`The parameters are not valid JSON: ${error.message}`, { cause: error });
  }
  if (typed?.constructor !== Object) throw new Error("The parameters must be a JSON object, in { and }.");
  const names = Object.keys({ ...own, ...typed }).filter((name) => JSON.stringify(own[name]) !== JSON.stringify(typed[name]));
  return ordered(names.map((name) => [name, typed[name] ?? null]));
}

/** @type {(visit: Visit, run: Json) => Promise<void>} */
async function runAgain(visit, run) {
  const params = codeArea("params", pretty(run.params));
  const started = await ask({
    title: `Run ${run.workflow} again`, label: "Start the new run", decline: "Close",
    fields: [
      h("p.muted", `This starts a new run on version ${run.latest_version}. It makes every call anew, also those that this run has made.`),
      !run.finished_at && h("p", h("strong", "This run has not ended, and goes on beside the new one.")),
      field("Parameters", params),
    ],
    async submit(id) {
      // A second try after a lost answer finds its own id taken.
      const isRepeat = (/** @type {Json} */ error) => error.status === 409 && error.message.includes(id);
      await post(path`v1/runs/${run.id}/rerun`, { id, params: changedParams(run.params, params.area.value) }).catch((error) => isRepeat(error) || Promise.reject(error));
      return id;
    },
  });
  if (started) visit.go(to.run(started));
}

/** @type {(visit: Visit, seen: Seen, refresh: () => Promise<void>) => Content} */
export function runActions(visit, { run, shape }, refresh) {
  if (!visit.may("operate")) return null;
  /** @type {(verb: string, done: string, body?: Json) => Promise<void>} A refusal often means that the run has moved on, so that shows too. */
  const control = (verb, done, body) => post(path`v1/runs/${run.id}/${verb}`, body).then(() => toast(done)).finally(refresh);
  const stop = () => control("cancel", "Asked the run to stop.");
  const stopAndUndo = () => ask({
    title: `Cancel this run of ${run.workflow}, and undo what it has done? A run that has been undone cannot be retried.`,
    label: "Cancel the run", decline: "Let it go on", danger: true, submit: stop,
  });
  const undoes = run.started_at && shape.edges.some((/** @type {Json} */ edge) => edge.undo);
  const paused = run.waits?.some((/** @type {Json} */ wait) => wait.for === "retry" && !wait.step);
  const resumable = ["failed", "canceled"].includes(run.status) && !run.undone && !run.undo_failed;
  const outdated = run.latest_version && run.latest_version !== run.version;
  return [
    (paused || resumable) && action(paused ? "Retry now" : "Retry", () => control("retry", "The run is queued again."),
      { kind: !outdated && "primary", title: `Goes on from where it stopped, on version ${run.version}` }),
    (paused || resumable) && outdated && action("Retry on the latest version", () => control("retry", "The run is queued again, on the latest version.", { version: "latest" }),
      { title: `Goes on from where it stopped, on version ${run.latest_version}` }),
    run.latest_version && action("Run again…", () => runAgain(visit, run)),
    !run.finished_at && !run.canceling && run.status !== "undoing" && action("Cancel", undoes ? stopAndUndo : stop),
  ];
}
