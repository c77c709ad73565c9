// A definition's versions: who saved each, what it changed, and the way back to it.
import { action } from "./actions.js";
import { call, get, path, withQuery } from "./api.js";
import { ask } from "./dialogs.js";
import { diffView } from "./diff.js";
import { h, show } from "./dom.js";
import { sentence, time } from "./format.js";
import { badge, card, table, to, toast } from "./parts.js";

/** @import { Content, Json, Visit } from "./types.js" */

/**
 * A definition and its files as one text of lines, to compare or to keep as a draft.
 * @param {string} text
 * @param {[string, string][]} files
 */
export const joinFiles = (text, files) => [text, ...files.map(([name, file]) => `── file ${name} ──\n${file}`)].join("\n").replace(/\r\n?/g, "\n");

/**
 * @param {string} joined
 * @returns {{text: string, files: [string, string][]}}
 */
export function splitFiles(joined) {
  const [text, ...rest] = joined.split(/\n── file (.*) ──\n/);
  return { text, files: rest.flatMap((name, i) => (i % 2 ? [] : [/** @type {[string, string]} */ ([name, rest[i + 1]])])) };
}

/** @type {(kind: string, name: string) => string} */
const addressOf = (kind, name) => (kind === "grant" ? "v1/users" : `v1/${kind}s`) + path`/${name}`;

/** @type {(address: string, version: number) => Promise<string>} */
async function textAt(address, version) {
  const { text, files = {} } = await get(withQuery(`${address}/source`, { version }));
  return joinFiles(text, Object.entries(files));
}

/** @type {(address: string) => Promise<Content>} Says what restoring does to a rule that is gone because it was renamed. */
async function renameRemark(address) {
  const { items: [{ note }] } = await get(withQuery(`${address}/versions`, { limit: 1 }));
  return note?.startsWith("renamed to") && h("p.message", `It was ${note}. Restoring undoes that: the newer name is deleted, and this one takes back the message ids and the held events.`);
}

/**
 * Saves an earlier version anew, after showing what that changes.
 * @param {Visit} visit
 * @param {string} kind
 * @param {string} name
 * @param {number} version
 * @param {Json} [stored] The current version, unless it has been deleted.
 */
export function rollBackButton(visit, kind, name, version, stored) {
  const address = addressOf(kind, name), verb = stored ? "Roll back" : "Restore";
  async function submit() {
    const saved = await call("POST", `${address}/rollback`, { body: { version }, etag: stored?.etag }).catch((error) =>
      Promise.reject(error.status === 412 ? new Error(`Nothing was saved: the ${kind} has changed since this page was opened. Reload it to see how.`) : error));
    toast([`Version ${saved.version} of ${name} is now as version ${version} was.`, ...(saved.warnings ?? []).map(sentence)].join(" "));
    visit.go(withQuery(visit.page, { ...visit.query, version: "" }));
  }
  return visit.may("author") && !stored?.file && kind !== "secret" && action(verb, async () => {
    const [now, then, remark] = await Promise.all([stored ? textAt(address, stored.version) : "", textAt(address, version), !stored && renameRemark(address)]);
    if (!visit.signal.aborted) await ask({ title: `${verb} the ${kind} ${name} to version ${version}?`, fields: [remark, diffView(now, then)], label: `${verb} to version ${version}`, submit });
  }, { key: `roll back ${name} ${version}` });
}

/** @type {(version: Json) => Content} */
function who({ actor, by, referrer }) {
  if (actor === "watcher") return "a rule";
  if (referrer === "project folder") return "the project's folder";
  return by && by !== actor ? [by, h("span.muted", ` for ${actor}`)] : (actor ?? h("span.muted", "not recorded"));
}

/**
 * @param {Visit} visit
 * @param {string} kind
 * @param {string} name
 * @param {Json} [stored] The current version, unless it has been deleted.
 * @returns {Promise<HTMLElement | false>} It is false if no version is stored.
 */
export async function versionsCard(visit, kind, name, stored) {
  const address = addressOf(kind, name), element = h("div.stack");
  /** @type {Json[]} */
  const versions = [];
  /** @type {((name: string, version: number) => string) | undefined} */
  const pageOf = kind === "workflow" || kind === "rule" ? to[kind] : undefined;

  /** @param {number} version */
  async function showChanges(version) {
    // What came before may be a deletion, or may no longer be stored.
    const earlier = textAt(address, version - 1).catch((error) => (error.status === 404 ? "" : Promise.reject(error)));
    const [before, after] = await Promise.all([earlier, textAt(address, version)]);
    if (!visit.signal.aborted) await ask({ title: `What version ${version} of ${name} changed`, fields: diffView(before, after), label: "Close", decline: null, submit() {} });
  }

  /** @param {Json} item */
  const buttons = ({ version, change }) => h("div.actions",
    change === "updated" && kind !== "secret" && action("Changes", () => showChanges(version), { key: `changes ${name} ${version}` }),
    ["created", "updated"].includes(change) && version !== stored?.version && rollBackButton(visit, kind, name, version, stored));

  /** @param {string} [cursor] */
  async function load(cursor) {
    const { items, next } = await get(withQuery(`${address}/versions`, { limit: cursor ? 50 : 5, cursor }), visit.signal);
    versions.push(...items);
    show(element, card("Versions", table([
      ["Version", (/** @type {Json} */ { version, change }) => [
        pageOf && change !== "deleted" ? h("a", { href: pageOf(name, version) }, version) : version, version === stored?.version && [" ", badge("current", "good")]]],
      ["Change", (/** @type {Json} */ { change, note }) => (note ? sentence(note) : change[0].toUpperCase() + change.slice(1))],
      ["By", who],
      ["When", (/** @type {Json} */ item) => time(item.saved_at)],
      ["", buttons],
    ], versions), next && h("div.actions", action("Older versions", () => load(next)))));
  }
  await load().catch((error) => error.status === 404 || Promise.reject(error));
  return versions.length > 0 && element;
}
