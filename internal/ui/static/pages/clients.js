// The admin's list of clients, and of the deleted ones whose data is kept.
import { action } from "../actions.js";
import { call, getAll, path } from "../api.js";
import { ask } from "../dialogs.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { field, input } from "../forms.js";
import { live } from "../live.js";
import { badge, card, heading, link, table, toast } from "../parts.js";
import { revealToken } from "./access.js";

/** @import { Json, Visit } from "../types.js" */

/** @param {Visit} visit */
export async function clients(visit) {
  const load = (/** @type {AbortSignal} */ signal) => Promise.all([getAll("v1/clients", signal), getAll("v1/deleted-clients", signal)]);
  const list = await live(visit.signal, load, ([current, deleted], refresh) => [currentCard(current), deleted.length > 0 && deletedCard(visit, deleted, refresh)],
    { rows: (lists) => lists.map((/** @type {Json[]} */ items) => items.map(({ id }) => id)) });
  return [
    heading({
      title: "Clients", about: "A client is a team. It has tokens and members, and sees only what it owns.",
      actions: visit.may("own") && action("New client", () => addClient(list.refresh), { kind: "primary" }),
    }),
    list,
  ];
}

/** @param {Json[]} stored The admin is among them only once it has been given members. */
function currentCard(stored) {
  const admin = stored.find(({ id }) => id === "admin") ?? { id: "admin" }, others = stored.filter((client) => client !== admin);
  /** @param {Json} client */
  function members(client) {
    const names = Object.keys(client.members ?? {}), shown = 3;
    return names.length ? [names.slice(0, shown).join(", "), names.length > shown && h("span.muted", ` and ${names.length - shown} more`)] : h("span.muted", "none");
  }
  return card(null,
    table([
      ["Client", (/** @type {Json} */ client) => link("client", client.id)],
      ["Members", members],
      ["Mail goes to", (/** @type {Json} */ client) => client.email],
      ["Changed", (/** @type {Json} */ client) => time(client.updated_at)],
    ], [admin, ...others]),
    !others.length && h("p.hint", "So far everything is the admin's. Add a client to give a team workflows and runs of its own."));
}

/** @param {() => Promise<void>} refresh */
function addClient(refresh) {
  const id = input("id", "", { required: true, maxlength: 100 }), email = input("email", "", { type: "email" });
  async function submit() {
    const made = await call("POST", "v1/clients", { body: { id: id.value.trim(), email: email.value || undefined } });
    revealToken(`The first token of ${made.id}, an owner`, made.token);
    refresh();
  }
  return ask({
    title: "New client", label: "Add the client", submit,
    fields: [field("Id", id, "Such as “billing”. It cannot be changed later."), field("Mail goes to", email, "Optional: where mail about its runs goes.")],
  });
}

/**
 * @param {Visit} visit
 * @param {Json[]} deleted
 * @param {() => Promise<void>} refresh
 */
function deletedCard(visit, deleted, refresh) {
  /** @param {string} id */
  const restore = (id) => ask({
    title: `Restore the client ${id}?`, label: "Restore the client",
    fields: h("p", "Its rules and schedules act again, and its members get in again. It gets one new token in place of its old ones."),
    async submit() {
      revealToken(`The first token of ${id}, an owner`, (await call("POST", path`v1/clients/${id}/restore`)).token);
      refresh();
    },
  });

  /** @param {string} id */
  function purge(id) {
    const typed = input("confirmation", "", { required: true });
    return ask({
      title: `Purge the client ${id}?`, label: "Purge the client", danger: true,
      fields: [h("p", "This erases its workflows, rules, secrets, runs and audit trail, and frees its id. It cannot be undone."), field(`Type ${id} to confirm`, typed)],
      async submit() {
        if (typed.value.trim() !== id) throw new Error(`Nothing is erased, since that is not “${id}”.`);
        const { finished } = await call("POST", path`v1/clients/${id}/purge`);
        toast(finished ? `Purged the client ${id}.` : `The purge of ${id} goes on by itself.`);
        refresh();
      },
    });
  }

  /** @param {Json} client */
  const controls = ({ id, purging }) => (purging ? badge("being purged", "busy") : visit.may("own") && [
    action("Restore", () => restore(id), { key: `restore ${id}` }), action("Purge", () => purge(id), { key: `purge ${id}` }),
  ]);
  return card("Deleted clients", h("p.hint", "What they owned is kept, and their ids stay taken, until they are purged."),
    table([
      ["Client", (/** @type {Json} */ client) => client.id],
      ["Deleted", (/** @type {Json} */ client) => time(client.deleted_at)],
      ["", (/** @type {Json} */ client) => h("div.actions", controls(client))],
    ], deleted));
}
