import { getAll } from "../api.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { badge, card, empty, heading, link, linkButton, table } from "../parts.js";

/** @import { Json, Visit } from "../types.js" */

/** @type {Record<string, string>} What a connection leads to, by the key that says where. */
export const systems = { http: "Web server", postgres: "PostgreSQL", mysql: "MySQL", sqlite: "SQLite" };

/** @type {(connection: Json) => string} */
export const systemOf = (connection) => Object.keys(systems).find((key) => key in connection) ?? "http";

/** @param {Visit} visit */
export async function connections({ signal, may }) {
  const items = await getAll("v1/connections", signal);
  const add = may("author") && linkButton("New connection", "#/new-connection", true);
  return [
    heading({ title: "Connections", about: "The servers and databases that nodes call, with their credentials and their rates.", actions: items.length > 0 && add }),
    card(null, items.length ? table([
      ["Name", (/** @type {Json} */ c) => [link("connection", c.name), " ", c.error && badge("broken"), c.description && h("p.hint", c.description)]],
      ["Kind", (/** @type {Json} */ c) => systems[systemOf(c)]],
      ["Address", (/** @type {Json} */ c) => h("code", String(c[systemOf(c)]?.url ?? c[systemOf(c)] ?? "")), "wide"],
      ["Rate", (/** @type {Json} */ c) => c.rate ?? h("span.muted", "any")],
      ["Changed", (/** @type {Json} */ c) => time(c.updated_at), "number"],
    ], items) : empty("No connections yet", ["Describe a server or a database once. Nodes then name it with ", h("code", "connection:"), "."], add)),
  ];
}
