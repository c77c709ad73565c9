// The form that edits a definition. It keeps the draft, and never saves over a change that the user has not seen.
import { action, form, submitButton } from "./actions.js";
import { call, get, nameOf, path } from "./api.js";
import { diffView, merge } from "./diff.js";
import { h, show } from "./dom.js";
import { draftOf } from "./drafts.js";
import { timeText } from "./format.js";
import { notice, toast } from "./parts.js";

/** @import { Content, Json, Mistake, Visit } from "./types.js" */

/**
 * @typedef {object} Editing
 * @property {Visit} visit
 * @property {string} kind Such as "rule".
 * @property {string} [route] Of its collection, if that is not v1/KINDs.
 * @property {Json} [stored] The definition as the service gave it, unless it is new.
 * @property {Content} fields
 * @property {() => string} read Gives the fields as one text of lines, whether or not they are valid.
 * @property {(text: string) => void} write Fills the fields from such a text.
 * @property {(stored: Json) => string} textOf Gives what read would for a stored definition that has not been touched.
 * @property {(text: string, baseText: string) => Sent | undefined | Promise<Sent | undefined>} request Gives what to send in place of the version that has baseText. It may ask the user, throw, or give nothing to stop.
 * @property {(mistakes: Mistake[]) => Content} [showMistakes] Points at the service's complaints, and gives what to show below the buttons.
 * @property {(saved: Json) => string} next The page to open once it is saved.
 * @property {(address: string) => Promise<Json>} [load] Fetches a definition as stored is given, if a GET does not.
 * @property {Content} [buttons] Beside Save.
 */

/** @typedef {{body: unknown, type?: string, patch?: unknown}} Sent With a patch, a stored definition gets only those keys. */

/** @typedef {{name?: string, etag?: string, text: string}} Base The version from which a draft started. A new definition has only a text. */

/**
 * @param {Editing} editing
 * @returns {HTMLFormElement} It gets an input event whenever its fields have been filled from a text.
 */
export function editor({ visit, kind, route = `v1/${kind}s`, stored, fields, read, write, textOf, request, showMistakes, next, load = get, buttons }) {
  const draft = draftOf(visit, `edit ${kind} ${stored ? JSON.stringify(nameOf(stored)) : "new"}`);
  const message = h("div.outcome"), conflict = h("div.outcome");
  /** @type {Base} */
  const opened = { name: stored && nameOf(stored), etag: stored?.etag, text: read() };
  let base = opened;

  const keep = () => (read() === base.text ? draft.drop() : draft.set({ base, text: read() }));

  /** @type {(from: Base, text: string) => void} */
  function carryOn(from, text) {
    base = from;
    if (text !== read()) write(text);
    show(message);
    show(conflict);
    element.dispatchEvent(new Event("input"));
  }

  /** @type {(current: Json) => Base} */
  const baseOf = (current) => ({ name: nameOf(current), etag: current.etag, text: textOf(current) });

  /** @param {Json} [current] It is undefined if the definition has been deleted. */
  function showConflict(current) {
    if (!current) {
      const again = () => (carryOn({ text: "" }, read()), toast("Save now adds it again."));
      return show(conflict, notice("warn", h("p", `Not saved: the ${kind} ${base.name} has been deleted since you opened it. Your draft is kept.`),
        h("div.actions", action("Keep it as a new one", again))));
    }
    const theirs = baseOf(current), merged = () => merge(base.text, read(), theirs.text);
    const who = current.updated_by ?? "someone";
    const join = () => {
      const text = merged();
      if (text === undefined) return showConflict(current);
      carryOn(theirs, text);
      toast("Your draft now has both changes. Check it, and save.");
    };
    show(conflict, notice("warn",
      h("p", `Not saved: ${who} saved version ${current.version} of this ${kind} at ${timeText(current.updated_at)}, after you began. Your draft is kept. This is what changed:`),
      diffView(base.text, theirs.text),
      merged() === undefined && h("p", "You have both changed the same lines."),
      h("div.actions",
        merged() !== undefined && action("Add that to my draft", join, { kind: "primary" }),
        action("Keep only my draft", () => (carryOn(theirs, read()), toast(`Save now replaces version ${current.version}.`))),
        action("Discard my draft", () => carryOn(theirs, theirs.text)))));
    conflict.scrollIntoView({ block: "nearest" });
  }

  /** @type {(saved: Json, text: string) => void} */
  function finish(saved, text) {
    const untouched = read() === text, kept = draft.get();
    base = { name: nameOf(saved), etag: saved.etag, text };
    // The user may have left, and even have gone on with the draft in another showing of this page.
    if (kept?.text === text) draft.drop();
    else if (kept) draft.set({ base, text: kept.text });
    toast(`Saved version ${saved.version} of ${base.name}.${untouched ? "" : " What you have typed since is not saved yet."}`);
    if (untouched) visit.go(next(saved));
  }

  async function save() {
    const text = read(), sent = await request(text, base.text);
    return sent && send(sent, text);
  }

  /** @type {(sent: Sent, text: string) => Promise<Content | void>} */
  async function send(sent, text) {
    show(conflict);
    const address = base.name && route + path`/${base.name}`;
    try {
      finish(await (address ? call(sent.patch ? "PATCH" : "PUT", address, { body: sent.patch ?? sent.body, type: sent.type, etag: base.etag }) : call("POST", route, sent)), text);
    } catch (error) {
      if (error.mistakes?.length && showMistakes) return showMistakes(error.mistakes);
      if (error.status !== 412 || !address) throw error;
      const current = await load(address).catch((missing) => (missing.status === 404 ? undefined : Promise.reject(missing)));
      // An earlier try may have been saved, and its answer lost.
      if (current && textOf(current) === text) return finish(current, text);
      if (!current || textOf(current) !== base.text) return showConflict(current);
      base = baseOf(current); // Only something that is not edited here has changed, such as a pause.
      return send(sent, text);
    }
  }

  const unsavable = stored?.file ? ["You can try changes here. To keep them, edit ", h("code", stored.file), "."]
    : !visit.may("author") && `You can try changes here, but the role ${visit.me.role} cannot save them.`;
  const element = form([message, fields, conflict], [unsavable ? h("p.hint", unsavable) : submitButton("Save"), buttons], save);
  if (unsavable) return (element.addEventListener("submit", (event) => (event.preventDefault(), event.stopImmediatePropagation()), true), element);

  const kept = draft.get();
  if (kept && kept.text !== opened.text) {
    base = kept.base;
    write(kept.text);
    show(message, h("div.notice.busy.meta", "This is your unsaved draft.", action("Discard it", () => carryOn(opened, opened.text), { kind: "link" })));
  } else {
    draft.drop();
  }
  // A click may add or remove a row, which is no input.
  for (const change of ["input", "change", "click"]) element.addEventListener(change, keep);
  visit.signal.addEventListener("abort", () => draft.get() && toast(`Your draft of the ${kind} is kept in this tab, unsaved.`, "busy"));
  return element;
}
