// @ts-nocheck
// The pieces that pages are laid out from.
import { path, withQuery } from "./api.js";
import { h, show } from "./dom.js";
import { sentence } from "./format.js";
import { asLastSeen } from "./navigation.js";

/** The address of each page that shows one thing. */
export const to = {
  workflow: (name, version) => withQuery(path`#/workflows/${name}`, { version }),
  rule: (name, version) => withQuery(path`#/rules/${name}`, { version }),
  connection: (name) => path`#/connections/${name}`,
  client: (id) => path`#/clients/${id}`,
  operation: (id) => path`#/operations/${id}`,
  approval: (id) => path`#/approvals/${id}`,
  topic: (name) => path`#/topics/${name}`,
  run: (id) => path`#/runs/${id}`,
  message: (id, rule) => withQuery("#/audit", { message_id: id, why: rule }),
};

/** A link to a thing of one of those kinds, if there is one. */
export const link = (kind, name) => name && h(kind === "run" || kind === "message" ? "a.id" : "a", { href: to[kind](name), title: name }, name);

export const linkButton = (label, href, primary) => h("a.button", { href, class: primary && "primary" }, label);

/**
 * The top of a page. parent is the label and address of the list that it belongs to, which opens as it was last seen.
 * @param {{title: any, parent?: string[], beside?: any, about?: any, actions?: any}} parts
 */
export function heading({ title, parent, beside, about, actions }) {
  return h("header.heading",
    h("div",
      parent && h("a.parent", { href: asLastSeen(parent[1]) }, parent[0]),
      h("div.title", h("h1", { tabindex: -1, "data-key": "heading" }, title), beside),
      about && h("p.muted", about)),
    h("div.actions", actions));
}

export function card(title, ...children) {
  const [text, extra] = [title].flat();
  return h("section.card", text && h("header", h("h2", text), extra), children);
}

/** What a page shows in place of an empty list: what belongs here, and how to get it. */
export const empty = (title, text, ...next) => h("div.empty", h("h3", title), h("p", text), next);

const tones = {
  good: ["succeeded", "triggered", "passed", "enabled", "allowed", "fired", "matches", "redriven", "done", "approved"],
  bad: ["failed", "denied", "loop", "stopped", "broken", "undecodable", "stalled", "set aside", "rejected", "cannot fire"],
  busy: ["running", "created", "updated", "started"],
  warn: ["waiting", "retrying", "undoing", "windowed", "expired", "dropped", "queued", "canceling", "full", "paused"],
};

export const toneOf = (word) => Object.keys(tones).find((tone) => tones[tone].includes(word)) ?? "plain";

export const badge = (word, tone = toneOf(word)) => h("span.badge", { class: tone }, word);

export const notice = (tone, ...children) => h("div.notice", { class: tone, role: tone === "bad" ? "alert" : null }, children);

export const problem = (error) => notice("bad", error.node && `In the node ${error.node}: `, sentence(error.message));

/** Names and values. Those without a value are left out. */
export const facts = (pairs) =>
  h("dl.facts", Object.entries(pairs).map(([name, value]) => (value || value === 0) && [h("dt", name), h("dd", value)]));

/** A table, which becomes a stack of cards on a phone. A column is [title, cell of an item, class]. */
export function table(columns, items) {
  columns = columns.filter(Boolean);
  const row = (item) => h("tr", columns.map(([title, cell, kind]) => h("td", { class: kind, "data-label": title }, cell(item))));
  return h("table",
    h("thead", h("tr", columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title)))),
    h("tbody", items.map(row)));
}

/** A part that opens on demand, and stays open when its page refreshes. */
export const folded = (key, summary, ...children) => h("details", { "data-key": key }, h("summary", { "data-key": `summary ${key}` }, summary), children);

/** Text whose lines matter. */
export const source = (text) => h("pre.code.source", { tabindex: 0 }, text);

/** Says in passing what has happened. It replaces the one before, unless that told of a failure. */
export function toast(text, tone = "good") {
  const toasts = document.getElementById("toasts"), element = h("div.toast", { class: tone }, sentence(text));
  show(toasts, tone !== "bad" && toasts.querySelector(".bad"), element);
  setTimeout(() => element.remove(), tone === "bad" ? 10_000 : 4000);
  // It goes along to the page that its own action opens, but on a later one it would seem to be about that.
  setTimeout(() => addEventListener("hashchange", () => element.remove(), { once: true }), 200);
}
