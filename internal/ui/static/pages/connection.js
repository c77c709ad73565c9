import { get, path } from "../api.js";
import { describedField, keysOf } from "../described.js";
import { h, show } from "../dom.js";
import { editor } from "../editor.js";
import { field, input, select } from "../forms.js";
import { ordered, parse, pretty } from "../json.js";
import { card, folded, heading, linkButton, to } from "../parts.js";
import { versionsCard } from "../versions.js";
import { systemOf, systems } from "./connections.js";
import { deleteButton, origin, remarks } from "./definition.js";

/** @import { Described, Key } from "../described.js" */
/** @import { Content, Json, Visit } from "../types.js" */

/** @type {{labels: Record<string, string>, code: string[]}} */
const wording = {
  labels: {
    "http.url": "Address", postgres: "Address", mysql: "Address", sqlite: "File", "http.header": "Headers", "http.headers": "Headers", "http.tls": "Certificates",
    "http.oauth2": "Sign in with OAuth 2", "http.basic": "Sign in with a name and a password", "http.oauth2.token_url": "Token address", "http.oauth2.client_id": "Client id",
    "http.tls.ca": "Authority", "http.tls.cert": "Client certificate", "http.tls.key": "Its key",
  },
  code: ["http.tls.ca", "http.tls.cert", "http.tls.key"],
};

/** @type {(key: Key) => Key} Every setting is text with placeholders, which the description knows only as a value of any type. */
const asText = (key) => ({ ...key, type: key.type === "any" ? "text" : key.type, keys: key.keys?.map(asText), item: key.item && asText(key.item) });

/** @type {(warning: string) => string} The service speaks of places in a file, which this form has not. */
const withoutFile = (warning) => (warning.includes("stored unencrypted")
  ? "A password is written in this connection, so it is stored unencrypted. Keep it under Secrets, and write #{secret.NAME} here."
  : warning.replace(/^.*?:\d+:\d+: /, ""));

const settingKeys = [...Object.keys(systems), "rate", "description"];

/** @type {(entries: [string, Json][]) => Json} */
const filled = (entries) => ordered(entries.filter(([, value]) => value !== undefined));

/** @type {(http: Json) => Json} A server that has only an address is written as that. */
const shortened = (http) => (http?.url !== undefined && Object.keys(http).length === 1 ? http.url : http);

/** @type {(connection: Json) => string} A server's keys are put in one order, so that an untouched form equals what is stored. */
function textOf(connection) {
  const system = systemOf(connection), where = shortened(connection[system]);
  const inOrder = where?.constructor === Object ? ordered(Object.entries(where).sort(([a], [b]) => b.localeCompare(a))) : where;
  return pretty(filled([["name", connection.name], [system, inOrder ?? ""], ["rate", connection.rate], ["description", connection.description]]));
}

/**
 * The address, with the rest of a web server's settings folded away until they are used.
 * @type {(key: Key, value: Json) => {element: Content, read: () => Json}}
 */
function serverFields({ keys = [] }, value) {
  const given = value?.constructor === Object ? value : { url: value };
  const parts = keys.filter(({ key }) => key in given || (key !== "header" && (key !== "headers" || !given.header)))
    .map((key) => ({ key, field: describedField(key, given[key.key], `http.${key.key}`, wording) }));
  /** @param {{key: Key, field: Described}} part */
  const fold = ({ key: { key, doc }, field: { element } }) =>
    Object.assign(folded(key, wording.labels[`http.${key}`], h("div.stack", key !== "headers" && h("p.hint", doc), element)), { open: key in given });
  return { element: parts.map((part) => (part.key.short ? part.field.element : fold(part))), read: () => filled(parts.map((part) => [part.key.key, part.field.read()])) };
}

/** @type {(visit: Visit, keys: Key[], stored?: Json) => HTMLElement} */
function connectionForm(visit, keys, stored) {
  const keyNamed = (/** @type {string} */ name) => asText(/** @type {Key} */ (keys.find(({ key }) => key === name)));
  const name = input("name", stored?.name ?? "", { required: true, placeholder: "shop" });
  const kind = select("kind", Object.entries(systems).filter(([key]) => key !== "sqlite" || visit.me.admin), "http", { onchange: () => fill({ ...current(), [system]: undefined }, kind.value) });
  const fields = h("div.stack");
  let system = "http", current = () => /** @type {Json} */ ({});

  /** @type {(connection: Json, chosen: string) => void} */
  function fill(connection, chosen) {
    kind.value = system = chosen;
    const where = system === "http" ? serverFields(keyNamed(system), connection.http) : describedField({ ...keyNamed(system), required: true }, connection[system], system, wording);
    const [rate, description] = ["rate", "description"].map((key) => describedField(keyNamed(key), connection[key], key, wording));
    current = () => ({ name: name.value.trim(), [system]: where.read(), rate: rate.read(), description: description.read() });
    show(fields, where.element, h("div.fields", rate.element, description.element));
  }
  fill(stored ?? {}, systemOf(stored ?? {}));

  /** @param {string} text */
  function write(text) {
    const connection = parse(text);
    name.value = connection.name;
    fill(connection, systemOf(connection));
  }

  /** @param {string} text A key that still has *** in it is left out of the change, so that its password stays. */
  function request(text) {
    const body = parse(text), before = stored ? parse(textOf(stored)) : {};
    const keepsPassword = (/** @type {string} */ key) => JSON.stringify(body[key]) === JSON.stringify(before[key]) && JSON.stringify(body[key])?.includes("***");
    return { body, patch: Object.fromEntries(settingKeys.filter((key) => !keepsPassword(key)).map((key) => [key, body[key] ?? null])) };
  }

  return editor({
    visit, kind: "connection", stored, textOf, write, request, read: () => textOf(current()), next: (saved) => to.connection(saved.name),
    fields: [
      h("div.fields", !stored && field("Name", name, "Nodes name it under connection."), field("Kind", kind)),
      fields,
      h("p.hint", "Write a password as ", h("code", "#{secret.NAME}"), " and keep it under ", h("a", { href: "#/secrets" }, "Secrets"), ". One that is written here shows as ***."),
    ],
    buttons: linkButton("Cancel", "#/connections"),
  });
}

/** @param {Visit} visit */
export async function connection(visit) {
  const { name, signal } = visit;
  const [keys, stored] = await Promise.all([keysOf("connection", signal), name ? get(path`v1/connections/${name}`, signal) : undefined]);
  return [
    heading({
      parent: ["Connections", "#/connections"], title: name || "New connection", about: stored && origin(stored),
      actions: stored && !stored.file && deleteButton(visit, "connection", stored),
    }),
    stored && remarks({ ...stored, warnings: [...new Set(stored.warnings?.map(withoutFile))] }),
    card(null, connectionForm(visit, keys, stored)),
    stored && (await versionsCard(visit, "connection", name, stored)),
  ];
}
