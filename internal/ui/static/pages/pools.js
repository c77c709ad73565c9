import { action } from "../actions.js";
import { getAll, post } from "../api.js";
import { ask } from "../dialogs.js";
import { h } from "../dom.js";
import { count, duration } from "../format.js";
import { field, input } from "../forms.js";
import { live } from "../live.js";
import { card, empty, heading, table, to, toast } from "../parts.js";
import { poolButtons, poolState, poolUsage, slotsInput } from "../pool-controls.js";

/** @import { Content, Json, Visit } from "../types.js" */

/** @type {(visit: Visit, pool: Json) => Content} */
function nameCell({ me }, { name, owner, draining, file }) {
  const workflow = name.includes("/") && name.slice(owner.length + 1);
  if (draining) return [name, h("p.hint", "No longer in use, and draining")];
  if (!workflow) return [name, h("p.hint", "Shared", file && [", from ", h("code", file)])];
  return [owner === me.client ? h("a", { href: to.workflow(workflow) }, name) : name, h("p.hint", "The workflow's own")];
}

/** @param {Json} pool */
const queue = ({ queued, held, oldest_wait_ms: waited }) => [
  count(queued), queued > 0 && h("p.hint", `for up to ${duration(waited)}`), held > 0 && h("p.hint", `${count(held)} more held by a limit`)];

/** @param {Visit} visit */
export async function pools(visit) {
  /** @type {(items: Json[], refresh: () => Promise<void>) => Content} */
  const draw = (items, refresh) => card(null, items.length ? table([
    ["Pool", (/** @type {Json} */ pool) => nameCell(visit, pool)],
    ["State", poolState],
    ["Slots in use", poolUsage, "pool-usage"],
    ["Queued", queue, "number"],
    visit.may("operate") && ["", (/** @type {Json} */ pool) => poolButtons(visit, pool, refresh)],
  ], items) : empty("No pools yet", ["Each workflow gets a pool of its own. To put several under one limit, the admin adds a shared pool, which each names with ", h("code", "pool:"), "."]));
  const list = await live(visit.signal, (signal) => getAll("v1/pools", signal), draw, { rows: (items) => items.map((/** @type {Json} */ { name }) => name) });

  function add() {
    const name = input("name", "", { required: true, placeholder: "ovens" }), slots = slotsInput("");
    async function submit() {
      const saved = await post("v1/pools", { name: name.value.trim(), slots: slots.valueAsNumber });
      toast(`Added the pool ${saved.name}.`);
      await list.refresh();
    }
    const fields = h("div.fields", field("Name", name, "Workflows join it by naming it under pool."), field("Slots", slots, "How many runs may go at once."));
    return ask({ title: "New shared pool", fields, label: "Add the pool", submit });
  }
  return [
    heading({
      title: "Pools", about: "A pool bounds how many runs go at once. The rest queue, first in, first out.",
      actions: visit.me.admin && visit.may("author") && action("New shared pool", add, { kind: "primary" }),
    }),
    list,
  ];
}
