// The page of secrets and that of vars, which both list named texts that placeholders insert.
import { action } from "../actions.js";
import { call, get, getAll, path, withQuery } from "../api.js";
import { ask } from "../dialogs.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { field, input } from "../forms.js";
import { live } from "../live.js";
import { card, empty, heading, table, toast } from "../parts.js";
import { versionsCard } from "../versions.js";
import { deleteButton } from "./definition.js";

/** @import { Content, Json, Visit } from "../types.js" */

/**
 * @param {"secret" | "var"} kind
 * @param {() => Promise<void>} refresh
 * @param {Json} [stored] Without it, one is added.
 */
function askForValue(kind, refresh, stored) {
  const isSecret = kind === "secret", address = stored && `v1/${kind}s${path`/${stored.name}`}`;
  const name = input("name", "", { required: true, class: "mono", pattern: String.raw`\s*[A-Za-z_]\w*\s*`, title: "Letters, digits and underscores, not starting with a digit." });
  const text = h("textarea.mono", { name: "value", rows: 3, required: isSecret, class: isSecret && "masked", autocomplete: "off", autocapitalize: "off", spellcheck: "false" }, stored?.value);
  let etag = stored?.etag;

  /** @param {Json} error Says what has come in between. The next try replaces that. */
  async function explain(error) {
    if (error.status !== 412) throw error;
    const now = await get(address).catch((missing) => (missing.status === 404 ? undefined : Promise.reject(missing)));
    if (!now) throw new Error(`Not saved: the ${kind} ${stored.name} has been deleted since you opened it.`);
    etag = now.etag;
    throw new Error(`Not saved: ${now.updated_by ?? "someone"} has ${isSecret ? "replaced it" : `set it to “${now.value}”`} since you opened it. Save again to replace that.`);
  }

  async function submit() {
    // A line that is pasted brings its line break along.
    const value = text.value.replace(/\n$/, "");
    const saved = await (stored
      ? call(isSecret ? "PUT" : "PATCH", address, { body: { value }, etag }).catch(explain)
      : call("POST", `v1/${kind}s`, { body: { name: name.value.trim(), value } }));
    toast(`Saved the ${kind} ${saved.name}.`);
    await refresh();
  }
  const fields = [!stored && field("Name", name), field(stored && isSecret ? "New value" : "Value", text, isSecret && "It is encrypted, and never shown again.")];
  return ask({ title: stored ? `Change the ${kind} ${stored.name}` : `New ${kind}`, fields, label: "Save", submit });
}

/**
 * @param {Visit} visit With the query name, it shows that one's versions.
 * @param {"secret" | "var"} kind
 * @param {{title: string, about: string}} words
 * @returns {Promise<Content>}
 */
export async function placeholders(visit, kind, { title, about }) {
  const route = `v1/${kind}s`, { name } = visit.query;
  if (name) {
    const stored = await get(route + path`/${name}`, visit.signal).catch((error) => (error.status === 404 ? undefined : Promise.reject(error)));
    return [heading({ parent: [title, visit.page], title: name }), (await versionsCard(visit, kind, name, stored)) || card(null, empty(`There is no ${kind} ${name}`))];
  }
  /** @type {(items: Json[], refresh: () => Promise<void>) => Content} */
  const draw = (items, refresh) => card(null, items.length ? table([
    ["Name", (/** @type {Json} */ item) => [h("code", item.name), item.description && h("p.hint", item.description)]],
    kind === "var" && ["Value", (/** @type {Json} */ { value }) => (value ? h("code.clipped", { title: value }, value) : h("span.muted", "empty")), "wide"],
    ["Version", (/** @type {Json} */ item) => h("a", { href: withQuery(visit.page, { name: item.name }), title: `The versions of ${item.name}` }, item.version)],
    ["Changed", (/** @type {Json} */ item) => [time(item.updated_at), item.updated_by && h("p.hint", `by ${item.updated_by}`)]],
    visit.may("author") && ["", (/** @type {Json} */ item) => h("div.actions",
      action("Change", () => askForValue(kind, refresh, item), { key: `change ${item.name}` }), deleteButton(visit, kind, item, { after: refresh }))],
  ], items) : empty(`No ${kind}s yet`, ["Workflows and connections insert one with ", h("code", `#{${kind}.NAME}`), "."]));
  const list = await live(visit.signal, (signal) => getAll(route, signal), draw, { every: 10_000, rows: (items) => items.map((/** @type {Json} */ item) => item.name) });
  return [heading({ title, about, actions: visit.may("author") && action(`New ${kind}`, () => askForValue(kind, list.refresh), { kind: "primary" }) }), list];
}
