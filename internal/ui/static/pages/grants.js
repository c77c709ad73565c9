// The other clients that may act for the signed-in one.
import { action } from "../actions.js";
import { call, getAll, path } from "../api.js";
import { ask } from "../dialogs.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { checkbox, field, input } from "../forms.js";
import { live } from "../live.js";
import { card, empty, heading, table, toast } from "../parts.js";
import { deleteButton } from "./definition.js";

/** @import { Json, Visit } from "../types.js" */

const operations = {
  read: "see definitions, runs, failures and the audit trail",
  trigger: "send events, call flows, and start, cancel and retry runs",
  manage: "answer approvals, and change workflows, rules, connections, secrets and vars",
};

/** @param {Visit} visit */
export async function grants(visit) {
  const list = await live(visit.signal, (signal) => getAll("v1/users", signal), (items, refresh) => card(null, items.length
    ? table([
      ["Client", (/** @type {Json} */ grant) => h("strong", grant.client_id)],
      ["May", (/** @type {Json} */ grant) => grant.operations.join(", ") || h("span.muted", "nothing")],
      ["Changed", (/** @type {Json} */ grant) => time(grant.updated_at)],
      ["", (/** @type {Json} */ grant) => h("div.actions",
        action("Change", () => edit(grant, refresh), { key: `change ${grant.client_id}` }),
        deleteButton(visit, "grant", grant, { route: "v1/users", after: refresh }))],
    ], items)
    : empty("No grants", `No other client may act for ${visit.me.client}.`)),
  { every: 5000, rows: (items) => items.map((/** @type {Json} */ grant) => grant.client_id) });

  return [
    heading({
      title: "Grants", about: `A grant lets another client act for ${visit.me.client}. Its people and tokens keep their own roles.`,
      actions: action("New grant", () => edit(undefined, list.refresh), { kind: "primary" }),
    }),
    list,
  ];
}

/**
 * @param {Json} stored It is undefined for a new grant.
 * @param {() => Promise<void>} refresh
 */
function edit(stored, refresh) {
  const client = input("client_id", "", { required: true });
  const boxes = Object.entries(operations).map(([operation, allows]) =>
    checkbox(operation, h("span", h("strong", operation), `: ${allows}`), stored?.operations.includes(operation) ?? operation === "read"));

  async function submit() {
    const id = stored?.client_id ?? client.value.trim();
    const body = { client_id: id, operations: boxes.filter((box) => box.control.checked).map((box) => box.control.name), description: stored?.description };
    if (!body.operations.length) throw new Error("Choose at least one thing that the client may do.");
    try {
      await (stored ? call("PUT", path`v1/users/${id}`, { body, etag: stored.etag }) : call("POST", "v1/users", { body }));
    } catch (error) {
      throw error.status === 412 ? new Error("Not saved: someone has changed or deleted this grant meanwhile. Close this to see it as it is now.") : error;
    } finally {
      refresh();
    }
    toast(`Saved the grant to ${id}.`);
  }
  return ask({
    title: stored ? `The grant to ${stored.client_id}` : "New grant", label: "Save the grant", submit,
    fields: [
      !stored && field("Client", client, "The id of the client that is to act for you."),
      h("div.choices", boxes),
      h("p.hint", "Whoever may change your workflows can send your secrets anywhere."),
    ],
  });
}
