// @ts-nocheck
import { action, form, submitButton } from "../actions.js";
import { Problem, call, get, path, withQuery } from "../api.js";
import { codeArea } from "../code-area.js";
import { h } from "../dom.js";
import { plural, time } from "../format.js";
import { field } from "../forms.js";
import { brief, jsonView, parse, pretty } from "../json.js";
import { live } from "../live.js";
import { badge, card, empty, facts, folded, heading, linkButton, notice, source, to } from "../parts.js";
import { remarks } from "./definition.js";
import { builtIn } from "./topics.js";

export async function topic({ name, me, signal }) {
  const rights = me.topics.find((known) => known.name === name);
  if (!rights) throw new Problem({ status: 404, detail: `There is no topic ${name} that you may read or write.` });
  const address = path`v1/topics/${name}/events`;
  const stored = me.admin && !rights.built_in && (await get(path`v1/topics/${name}`, signal));
  const text = codeArea("event", "", { required: true, placeholder: '{"type": "order", "total": 120}' });

  const reuse = (event) => (text.setText(pretty(event)), text.area.focus());
  const row = ({ message_id: id, time: when, event, dropped }) => folded(`event ${id} ${when}`,
    [time(when), h("span.id", id), dropped ? badge(dropped) : h("code.clipped.muted", brief(event, 200))],
    h("div.stack",
      event && jsonView(event, `text ${id} ${when}`),
      h("div.actions",
        linkButton("What happened to it?", to.message(id)),
        event && linkButton("Write a rule for it", withQuery("#/new-rule", { topic: name, message_id: id })),
        event && rights.write && action("Copy to the form", () => reuse(event), { key: `copy ${id} ${when}` }))));
  const none = empty("No events yet", rights.write ? "Send one with the form on this page, and it appears here." : "They appear here as they arrive.");
  const recent = rights.read && (await live(signal, () => get(`${address}?limit=25`, signal),
    ({ items }) => card("Recent events", items.length ? h("div.events", items.map(row)) : none), { every: 3000 }));

  async function send() {
    const { accepted } = await call("POST", address, { body: text.area.value, type: isLines(text.area.value) ? "application/x-ndjson" : undefined });
    await recent?.refresh?.();
    return notice("good", `Accepted ${plural(accepted, "event")}.`);
  }
  const side = [
    rights.write && card("Send an event", form(field("Event", text, "One JSON object, or one on each line. Rules act on it for real."), submitButton("Send"), send)),
    rights.write && card("From a program", source(`curl -H "Authorization: Bearer $TOKEN" \\\n  --json '{"type": "order"}' \\\n  ${new URL(address, location)}`)),
    stored && card("Settings", settings(stored)),
  ].filter(Boolean);
  return [
    heading({
      parent: ["Topics", "#/topics"], title: name, about: builtIn.get(name) ?? stored?.description,
      actions: rights.read && linkButton("Write a rule for it", withQuery("#/new-rule", { topic: name })),
    }),
    stored && remarks(stored),
    h(recent && side.length ? "div.columns" : "div.stack", recent, h("div.stack", side)),
  ];
}

/** Whether the first line is a whole value, with more after it. */
function isLines(text) {
  const [first, ...rest] = text.trim().split("\n");
  try {
    parse(first);
    return rest.length > 0;
  } catch {
    return false;
  }
}

function settings({ format = "json", id, filter, transform, retention, file }) {
  const code = (text) => text && h("code", String(text));
  return facts({ Format: format, "Message id": code(id), Filter: code(filter), Transform: code(transform), Retention: retention, File: code(file) });
}
