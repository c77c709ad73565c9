// A pool's state and its buttons, for the list of pools and for a workflow's page.
import { action } from "./actions.js";
import { call, path } from "./api.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { count, plural, sentence } from "./format.js";
import { field, input } from "./forms.js";
import { deleteButton } from "./pages/definition.js";
import { badge, toast } from "./parts.js";

/** @import { Content, Json, Visit } from "./types.js" */

/** @type {(pool: Json) => Content} */
export function poolState({ slots, running, stalled }) {
  const state = slots === 0 ? "paused" : stalled ? "stalled" : running >= slots ? "full" : running ? "running" : "idle";
  return [badge(state), stalled && h("p.hint", sentence(stalled.reason))];
}

/** @type {(pool: Json) => Content} */
export function poolUsage({ slots, running, resumes_with: resumed }) {
  const size = resumed ?? slots;
  return h("div.usage",
    h("span.track", running > 0 && h("i.busy", { style: { width: `${Math.min(100, (100 * running) / size)}%` } })),
    h("span.number", `${count(running)} of ${count(size)}`));
}

/** @param {number | string} value */
export const slotsInput = (value) => input("slots", value, { required: true, type: "number", min: 1, step: 1 });

/**
 * @param {Visit} visit
 * @param {Json} pool
 * @param {() => Promise<void>} refresh
 * @returns {Content}
 */
export function poolButtons(visit, pool, refresh) {
  const { name, slots, defined_slots: defined } = pool, address = path`v1/pools/${name}`, isOwn = name.includes("/");
  if (pool.draining) return null;

  /** @type {(method: string, below: string, body?: Json) => Promise<Json>} */
  async function change(method, below, body) {
    try {
      return await call(method, address + below, { body, etag: pool.etag });
    } catch (error) {
      throw error.status === 412 ? new Error(`Nothing was changed, since someone else has just changed the pool ${name}. Look at it, and try again.`) : error;
    } finally {
      await refresh();
    }
  }

  function resize() {
    const control = slotsInput((pool.resumes_with ?? slots) || "");
    const hint = [slots === 0 && "It is paused, and a new size resumes it. ", pool.project && "The project's next apply sets the size in its file again."];
    return ask({
      title: `Resize the pool ${name}`, fields: field("Slots", control, ["How many runs may go at once. ", hint]), label: "Resize",
      submit: async () => toast(`The pool ${name} has ${plural((await change("PATCH", "", { slots: control.valueAsNumber })).slots, "slot")}.`),
    });
  }

  const pause = async () => (await change("POST", "/pause"), toast(`Paused the pool ${name}. Its running runs go on, and the others queue.`));
  const resume = async () => toast(`Resumed the pool ${name}, with ${plural((await change("POST", "/resume")).slots, "slot")}.`);
  const reset = async () => (await change("DELETE", ""), toast(`The pool ${name} has its workflow's size again.`));
  const mayEdit = visit.may("author") && !pool.file;
  return h("div.actions",
    mayEdit && defined !== undefined && slots > 0 && action(`Reset to ${defined}`, reset, { key: `reset ${name}` }),
    mayEdit && !isOwn && deleteButton(visit, "pool", pool, { after: refresh }),
    mayEdit && action("Resize", resize, { key: `resize ${name}` }),
    visit.may("operate") && !visit.may("author") && h("span.hint", "An author can resize it."),
    visit.may("operate") && (slots === 0 ? action("Resume", resume, { key: `resume ${name}`, kind: "primary" }) : action("Pause", pause, { key: `pause ${name}` })));
}
