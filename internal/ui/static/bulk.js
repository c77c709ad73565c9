// Acting on many runs or failures at once: choosing them, confirming, and beginning the operation.
import { action } from "./actions.js";
import { call, get, path, post, withQuery } from "./api.js";
import { ask } from "./dialogs.js";
import { h, show } from "./dom.js";
import { count, plural } from "./format.js";
import { checkbox } from "./forms.js";
import { to, toast } from "./parts.js";
import { filterInWords, withoutBlanks } from "./selections.js";

/** @import { Content, Json, Visit } from "./types.js" */

/** @typedef {"redrive" | "dismiss" | "retry" | "rerun" | "cancel"} Action */

/** @type {Record<Action, {verb: string, past: string, noun: string, effect: string, danger?: boolean, resumes?: boolean}>} */
export const bulkActions = {
  redrive: { verb: "Redrive", past: "redriven", noun: "failure", resumes: true, effect: "Each is tried again and leaves this list. What fails again comes back." },
  dismiss: { verb: "Dismiss", past: "dismissed", noun: "failure", danger: true, effect: "They leave this list without being tried again. That cannot be undone." },
  retry: { verb: "Retry", past: "retried", noun: "run", resumes: true, effect: "Each that failed, was canceled or is retrying goes on from where it stopped. The others are left as they are." },
  rerun: { verb: "Rerun", past: "rerun", noun: "run", danger: true, effect: "Each is started anew on the latest version, and makes all of its calls again." },
  cancel: { verb: "Cancel", past: "canceled", noun: "run", danger: true, effect: "Each that is unfinished is stopped. The others are left as they are." },
};

/**
 * The choice between a run's own version and the latest.
 * @param {boolean} checked
 * @param {string} [reason] Why there is a choice.
 */
export function latestChoice(checked, reason) {
  const box = checkbox("latest", "Go on with the latest version of the workflow", checked);
  const hint = h("p.hint", reason && `${reason} `, "Without this, a run stays on the version that it started with.");
  return { element: h("div.field", box, hint), input: /** @type {HTMLInputElement} */ (box.querySelector("input")) };
}

/**
 * Ends a filter of failures just after the newest, so that what fails while the user reads the question is left alone.
 * @param {Record<string, unknown>} filter
 * @param {AbortSignal} signal
 */
async function upToNewest(filter, signal) {
  const [newest] = (await get(withQuery("v1/failures", { ...filter, limit: 1 }), signal)).items;
  return newest && !filter.until ? { ...filter, until: new Date(Date.parse(newest.time) + 1).toISOString() } : filter;
}

/**
 * Gives a short operation a moment to end, so that the user need not leave the list.
 * @param {Json} operation
 * @param {AbortSignal} signal
 */
async function soonAfter(operation, signal) {
  for (let pause = 50; pause < 1000 && operation.status === "running"; pause *= 2) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    operation = await get(path`v1/operations/${operation.id}`, signal).catch(() => operation);
  }
  return operation;
}

/**
 * Counts what a filter selects, asks, and acts. Then it says that all is done, or opens the operation's page.
 * @param {Visit} visit
 * @param {Action} name
 * @param {Record<string, unknown>} filter Those of the list, or only ids.
 * @param {{subject?: Content, resumes?: boolean, preferLatest?: boolean}} [options] subject stands in for the filter in the question.
 *   resumes is false if no run is among the items, and preferLatest makes the latest version the first choice if any run is on an older one.
 * @returns {Promise<boolean>} Whether it has acted.
 */
export async function actInBulk(visit, name, filter, { subject, resumes = true, preferLatest } = {}) {
  const { verb, past, noun, effect, danger, resumes: hasVersion } = bulkActions[name];
  const given = withoutBlanks(filter);
  const work = { action: name, all: true, filter: noun === "failure" && !given.ids ? await upToNewest(given, visit.signal) : given };
  const counted = await post("v1/operations", { ...work, dry_run: true }, visit.signal);
  const items = plural(counted.total - counted.refused, noun);
  if (counted.total === counted.refused) return toast(`There is nothing left to ${name}.`, "plain"), true;

  const outdated = counted.outdated > 0 ? `${plural(counted.outdated, "run")} ${counted.outdated === 1 ? "is" : "are"} on an older version than today's.` : undefined;
  const latest = hasVersion && resumes && latestChoice(Boolean(outdated && preferLatest), outdated);
  const repeats = counted.had_succeeded > 0 && !given.status && !given.ids &&
    checkbox("repeat", `Also rerun the ${plural(counted.had_succeeded, "run")} that succeeded`, false);
  /** @param {string} id */
  async function submit(id) {
    if (repeats && !repeats.querySelector("input")?.checked) throw new Error("Some of these have succeeded. Tick the box to rerun them too, or go back and filter by status.");
    const all = Boolean(repeats) || Object.keys(given).length === 0;
    return call("POST", "v1/operations", { id, body: { ...work, all, version: latest && latest.input.checked ? "latest" : undefined } });
  }
  const begun = await ask({
    title: `${verb} ${items}?`, label: `${verb} ${items}`, decline: "Go back", danger,
    fields: [h("p", subject ?? filterInWords(given, noun)), h("p.muted", effect), latest && latest.element, repeats], submit,
  });
  if (!begun) return false;
  // Only its page tells whether what was resumed has failed again.
  const operation = hasVersion ? begun : await soonAfter(begun, visit.signal);
  if (!hasVersion && operation.status === "done" && !operation.refused) toast(`${plural(operation.done, noun)} ${past}.`);
  else visit.go(to.operation(operation.id));
  return true;
}

/**
 * The choice of rows in a list, with the bar that acts on them. Make it once for a page, since it outlasts the list's redrawing.
 * @param {Visit} visit
 * @param {"run" | "failure"} noun
 * @param {Record<string, unknown>} filter The list's. Blank values are left out.
 */
export function selection(visit, noun, filter) {
  const may = visit.may("operate");
  /** @type {Set<string>} */
  const chosen = new Set();
  let everything = false, redraw = () => {};
  /** @type {Map<string, HTMLInputElement>} */
  const boxes = new Map();

  /**
   * @param {string[]} ids
   * @param {boolean} on
   */
  function choose(ids, on) {
    if (everything) for (const id of boxes.keys()) chosen.add(id);
    everything = false;
    for (const id of ids) chosen[on ? "add" : "delete"](id);
    redraw();
  }

  const clear = () => choose([...chosen, ...boxes.keys()], false);

  /** @param {Json} item Gives its row's checkbox, unless the role may not act. */
  function box({ id }) {
    if (!may) return null;
    const element = h("input", { type: "checkbox", "aria-label": `Select the ${noun} ${id}`, "data-key": `select ${id}`, checked: everything || chosen.has(id) });
    element.addEventListener("change", () => choose([id], element.checked));
    boxes.set(id, element);
    return element;
  }

  /**
   * The bar above the rows, which also says how many there are. Call it before box, each time that the list is drawn.
   * @param {Json} list The answer of a list that was asked with count=true.
   * @param {() => Promise<void>} refresh
   */
  function bar(list, refresh) {
    const total = `${list.count_capped ? "more than " : ""}${plural(list.count, noun)}`;
    /** @type {string[]} */
    const ids = list.items.map((/** @type {Json} */ item) => item.id);
    boxes.clear();
    if (!may) return h("div.bulk-bar", h("span.muted", total));

    const page = checkbox("page", "Select this page", false), pageBox = /** @type {HTMLInputElement} */ (page.querySelector("input"));
    pageBox.addEventListener("change", () => (pageBox.checked ? choose(ids, true) : clear()));
    const names = /** @type {Action[]} */ (Object.keys(bulkActions)).filter((name) => bulkActions[name].noun === noun);
    /** @param {Action} name */
    async function act(name) {
      if (await actInBulk(visit, name, everything ? filter : { ids: [...chosen] })) clear(), await refresh();
    }
    const buttons = h("div.actions", names.map((name) => action(`${bulkActions[name].verb} selected`, () => act(name))));
    const said = h("span.muted", { role: "status" });
    const selectAll = h("button.link", { type: "button", "data-key": "select all", onclick: () => ((everything = true), redraw()) }, `Select all ${list.count_capped ? "of them" : count(list.count)}`);

    redraw = () => {
      for (const [id, element] of boxes) element.checked = everything || chosen.has(id);
      pageBox.checked = everything || ids.every((id) => chosen.has(id));
      pageBox.indeterminate = !pageBox.checked && chosen.size > 0;
      show(said, everything ? `All selected: ${total}` : chosen.size ? `${count(chosen.size)} selected of ${total}` : total);
      selectAll.hidden = everything || list.count <= ids.length;
      // The buttons keep their room, so that no row moves when the first is ticked.
      buttons.classList.toggle("unused", !everything && !chosen.size);
    };
    redraw();
    return h("div.bulk-bar", page, said, selectAll, buttons);
  }

  return { bar, box, column: may && ["", box, "tick"], forget: (/** @type {string} */ id) => everything || choose([id], false) };
}
