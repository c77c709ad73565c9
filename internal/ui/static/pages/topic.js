// One topic: its events, a form to send one, and for the admin its settings.
import { form, submitButton } from "../actions.js";
import { Problem, call, get, path, withQuery } from "../api.js";
import { codeArea } from "../code-area.js";
import { h } from "../dom.js";
import { keepFields } from "../drafts.js";
import { plural } from "../format.js";
import { field } from "../forms.js";
import { parse, pretty } from "../json.js";
import { card, facts, heading, linkButton, notice, source } from "../parts.js";
import { versionsCard } from "../versions.js";
import { deleteButton, origin, remarks } from "./definition.js";
import { keptEvents } from "./topic-events.js";
import { webhookCard } from "./topic-webhook.js";
import { builtIn, clientIDs, clientList } from "./topics.js";

/** @import { Content, Json, Visit } from "../types.js" */

/** @param {Visit} visit */
export async function topic(visit) {
  const { name, me, may, signal } = visit;
  const rights = me.topics.find((known) => known.name === name);
  // The admin must reach a topic that no longer compiles, to mend it, and one that has been deleted, to restore it.
  const managed = me.admin && may("read") && !builtIn.has(name);
  const stored = managed && (await get(path`v1/topics/${name}`, signal).catch((error) => (error.status === 404 ? undefined : Promise.reject(error))));
  const versions = managed && (await versionsCard(visit, "topic", name, stored));
  if (!stored && versions) return [heading({ parent: ["Topics", "#/topics"], title: name, about: "This topic has been deleted." }), versions];
  if (!rights && !stored) throw new Problem({ status: 404, detail: `There is no topic ${name} that you may read or write.` });
  const address = path`v1/topics/${name}/events`;
  const text = codeArea("event", "", { required: true, placeholder: '{"type": "order", "total": 120}' });

  /** @param {Json} sent */
  function reuse(sent) {
    text.setText(pretty(sent));
    text.area.dispatchEvent(new Event("input", { bubbles: true }));
    text.area.focus();
  }
  const [events, webhook, clients] = await Promise.all([
    rights?.read ? keptEvents(visit, rights.write ? reuse : undefined) : undefined, stored?.webhook && webhookCard(visit, stored), stored && clientIDs(signal),
  ]);

  /** @type {(pressed: string, id: string) => Promise<Content>} */
  async function send(_, id) {
    const body = text.area.value;
    // The id is the event's message id unless it has its own, which the header would override.
    const { accepted } = await call("POST", address, { body, id: hasOwnID(body) ? undefined : id, type: isLines(body) ? "application/x-ndjson" : undefined });
    await events?.refresh?.();
    return notice("good", `Accepted ${plural(accepted, "event")}.`);
  }
  const hint = "One JSON object, or one on each line. Rules act on it for real, once for each message id.";
  const side = [
    rights?.write && card("Send an event", keepFields(visit, `event ${name}`, form(field("Event", text, hint), submitButton("Send"), send))),
    webhook,
    stored && card("Settings", settings(stored, clients)),
    rights?.write && card("From a program", source(`curl -H "Authorization: Bearer $TOKEN" \\\n  --json '{"type": "order"}' \\\n  ${new URL(address, location.href)}`)),
  ].filter(Boolean);
  const editable = stored && !stored.file && may("author");
  return [
    heading({
      parent: ["Topics", "#/topics"], title: name, about: builtIn.get(name) ?? stored?.description,
      actions: [
        rights?.read && may("author") && linkButton("Write a rule for it", withQuery("#/new-rule", { topic: name })),
        editable && [linkButton("Edit", path`#/topics/${name}/edit`), deleteButton(visit, "topic", stored)],
      ],
    }),
    stored && remarks(stored),
    h(events && side.length ? "div.columns" : "div.stack", events?.element, h("div.stack", side)),
    versions,
  ];
}

/** @type {(text: string) => Json} Gives undefined for text that is not one JSON value. */
function valueOf(text) {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

/** @type {(text: string) => boolean} Whether the first line is a whole value, with more after it. */
function isLines(text) {
  const [first, ...rest] = text.trim().split("\n");
  return rest.length > 0 && valueOf(first) !== undefined;
}

/** @type {(text: string) => boolean} */
function hasOwnID(text) {
  const id = valueOf(text)?.messageId?.valueOf();
  return typeof id === "number" || (typeof id === "string" && id !== "");
}

/** @type {(stored: Json, clients: string[]) => Content} */
function settings(stored, clients) {
  /** @type {(value: Json) => Content} */
  const code = (value) => value && h("code", Array.isArray(value) ? `[${value.join(", ")}]` : String(value));
  return [
    facts({
      Readers: clientList(stored.readers, clients), Writers: clientList(stored.writers, clients), Format: stored.format ?? "json",
      Headers: code(Object.entries(stored.headers ?? {}).map((pair) => pair.join(": ")).join(", ")), Split: code(stored.split),
      "Message id": code(stored.id), Key: code(stored.key), Filter: code(stored.filter), Transform: code(stored.transform), "Kept for": stored.retention ?? "7d",
    }),
    h("p.hint", origin(stored)),
  ];
}
