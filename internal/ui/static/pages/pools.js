// @ts-nocheck
import { form, submitButton } from "../actions.js";
import { call, getAll, path } from "../api.js";
import { h } from "../dom.js";
import { count, duration, sentence } from "../format.js";
import { field, input } from "../forms.js";
import { live } from "../live.js";
import { badge, card, empty, heading, table, toast } from "../parts.js";

const state = ({ slots, running, stalled }) => (slots === 0 ? "paused" : stalled ? "stalled" : running >= slots ? "full" : running ? "running" : "idle");

const usage = ({ slots, running }) => h("div.usage",
  h("span.track", running > 0 && h("i.busy", { style: { width: `${Math.min(100, (100 * running) / slots)}%` } })),
  h("span.number", `${count(running)} of ${count(slots)}`));

export async function pools({ signal }) {
  const list = await live(signal, () => getAll("v1/pools", signal), (items) => card(null, items.length ? table([
    ["Pool", (pool) => [pool.name, !pool.version && h("p.hint", pool.draining ? "No longer in use, and draining" : "The workflow's own")]],
    ["State", (pool) => [badge(state(pool)), pool.stalled && h("p.hint", sentence(pool.stalled.reason))]],
    ["Slots in use", usage, "wide"],
    ["Queued", (pool) => count(pool.queued), "number"],
    ["Held by a limit", (pool) => count(pool.held), "number"],
    ["Oldest wait", (pool) => (pool.queued ? duration(pool.oldest_wait_ms) : h("span.muted", "–")), "number"],
  ], items) : empty("No pools yet", ["Each workflow gets a pool of its own. To put several under one limit, add a pool below and name it in each with ", h("code", "pool:"), "."])));

  const name = input("name", "", { required: true, placeholder: "ovens" });
  const slots = input("slots", "", { required: true, type: "number", min: 0, placeholder: "4" });
  async function save() {
    const saved = await call("PUT", path`v1/pools/${name.value.trim()}`, { body: { slots: slots.valueAsNumber } });
    toast(`Saved the pool ${saved.name}.`);
    await list.refresh();
  }
  return [
    heading({ title: "Pools", about: "A pool bounds how many runs go at once. The rest queue, first in, first out." }),
    list,
    card("Add or resize a pool", form(h("div.fields.three", field("Name", name, "A workflow's own is OWNER/WORKFLOW."), field("Slots", slots, "0 pauses it.")), submitButton("Save"), save)),
  ];
}
