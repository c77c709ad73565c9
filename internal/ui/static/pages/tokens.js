// The tokens of the signed-in client.
import { action } from "../actions.js";
import { call, getAll, path } from "../api.js";
import { ask } from "../dialogs.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { field, input, select } from "../forms.js";
import { live } from "../live.js";
import { badge, card, empty, heading, table, toast } from "../parts.js";
import { revealToken, roleLegend, roleSelect } from "./access.js";

/** @import { Json, Visit } from "../types.js" */

const lifetimes = [["", "Never"], ["1d", "In a day"], ["7d", "In a week"], ["30d", "In 30 days"], ["90d", "In 90 days"], ["365d", "In a year"]];

/** @type {(text: string) => HTMLElement} It has the year, since a token may last that long. */
const day = (text) => h("time", { datetime: text, title: text }, new Date(text).toLocaleDateString([], { dateStyle: "medium" }));

/** @param {Visit} visit */
export async function tokens(visit) {
  const list = await live(visit.signal, (signal) => getAll("v1/tokens", signal), (items, refresh) => card(null, items.length
    ? table([
      ["Name", (/** @type {Json} */ token) => [h("strong", token.name), token.name === visit.me.by && [" ", badge("this one")]]],
      ["Role", (/** @type {Json} */ token) => token.role],
      ["Last used", (/** @type {Json} */ token) => time(token.last_used_at) ?? h("span.muted", "never")],
      ["Expires", (/** @type {Json} */ token) => (token.expired ? badge("expired") : token.expires_at ? day(token.expires_at) : h("span.muted", "never"))],
      ["Created", (/** @type {Json} */ token) => token.created_at && [day(token.created_at), token.created_by && h("span.muted", ` by ${token.created_by}`)]],
      ["", (/** @type {Json} */ token) => h("div.actions", revokeButton(visit, token, items, refresh))],
    ], items)
    : empty("No tokens", "A program needs one to send events or to deploy.")),
  { every: 5000, rows: (items) => items.map((/** @type {Json} */ token) => token.name) });

  return [
    heading({
      title: "Tokens", about: `Programs act as ${visit.me.client} with these. The audit trail names the token that was used.`,
      actions: action("New token", () => addToken(list.refresh), { kind: "primary" }),
    }),
    list,
  ];
}

/** @param {() => Promise<void>} refresh */
function addToken(refresh) {
  const name = input("name", "", { required: true, maxlength: 100 }), role = roleSelect("role", "viewer"), lifetime = select("expires_in", lifetimes, "");
  async function submit() {
    const made = await call("POST", "v1/tokens", { body: { name: name.value, role: role.value, expires_in: lifetime.value || undefined } });
    revealToken(`The token ${made.name}`, made.token);
    refresh();
  }
  return ask({
    title: "New token", label: "Create the token", submit,
    fields: [field("Name", name, "What will use it, such as “CI deploy”."), h("div.fields", field("Role", role), field("Expires", lifetime)), roleLegend()],
  });
}

/**
 * @param {Visit} visit
 * @param {Json} token
 * @param {Json[]} all
 * @param {() => Promise<void>} refresh
 */
function revokeButton({ me }, token, all, refresh) {
  if (me.admin && token.name === me.client) return h("span.muted", "Set at the service's start");
  const isLastOwner = !me.admin && token.role === "owner" && !all.some((other) => other !== token && other.role === "owner" && !other.expired);
  async function submit() {
    // It is as good as done if an earlier try lost its answer, or a colleague was quicker.
    await call("DELETE", path`v1/tokens/${token.name}`).catch((error) => error.status === 404 || Promise.reject(error));
    toast(`Revoked the token ${token.name}.`);
    refresh();
  }
  return action("Revoke", () => ask({
    title: `Revoke the token ${token.name}?`, label: "Revoke the token", danger: true, submit,
    fields: h("p", token.name === me.by ? "You are signed in with it, and will be signed out." : "Whatever uses it stops working at once.",
      isLastOwner && " It is the last token with the role owner."),
  }), { key: `revoke ${token.name}` });
}
