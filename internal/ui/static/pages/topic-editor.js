// The form in which the admin adds or edits a topic.
import { Problem, get, path } from "../api.js";
import { describedField, keysOf } from "../described.js";
import { h, show } from "../dom.js";
import { editor } from "../editor.js";
import { ordered, parse, pretty } from "../json.js";
import { acceptUnknown, unknownName } from "../names.js";
import { card, folded, heading, linkButton, to } from "../parts.js";
import { clientIDs } from "./topics.js";

/** @import { Described, Key } from "../described.js" */
/** @import { Json, Visit } from "../types.js" */

/** The keys that most topics need, and those that make events from records. Any other is among the last fold's. */
const everyday = ["name", "id", "readers", "writers", "retention", "description"], shaping = ["split", "filter", "transform", "engine"];

const labels = { id: "Message id", retention: "Keep events for", key: "Ordering key", start: "Start at", "webhook.verify": "Sender" };

/** @type {(draft: Json, list: string) => string[]} */
const clientsIn = (draft, list) => [draft[list] ?? []].flat().filter((id) => id !== "*");

/** @param {Visit} visit */
export async function topicEditor(visit) {
  const { name, me, signal } = visit;
  if (!me.admin) throw new Problem({ status: 403, detail: "Only the admin adds and edits topics." });
  const [keys, clients, stored] = await Promise.all([keysOf("topic", signal), clientIDs(signal), name ? get(path`v1/topics/${name}`, signal) : undefined]);
  // A new topic has no file to be named after, and one that exists keeps its name.
  const editable = keys.filter(({ key }) => key !== "name" || !stored).map((key) => (key.key === "name" ? { ...key, required: true, doc: "Letters, digits, dots, underscores and hyphens." } : key));
  /** @type {[string, Key[]][]} */
  const sections = [
    ["", everyday.flatMap((wanted) => editable.filter(({ key }) => key === wanted))],
    ["Take events from GitHub, Stripe or another sender", editable.filter(({ key }) => key === "webhook")],
    ["Split, filter and transform", editable.filter(({ key }) => shaping.includes(key))],
    ["Format, headers and order", editable.filter(({ key }) => ![...everyday, ...shaping, "webhook"].includes(key))],
  ];
  /** @type {(definition: Json, among: Key[]) => [string, Json][]} */
  const entriesOf = (definition, among) => among.filter(({ key }) => definition?.[key] !== undefined).map(({ key }) => [key, definition[key]]);
  /** @type {(definition: Json) => string} */
  const textOf = (definition) => pretty(ordered(entriesOf(definition, sections.flatMap(([, among]) => among))));

  const fields = h("div.stack");
  /** @type {Described[]} */
  let groups = [];
  const read = () => textOf(Object.assign({}, ...groups.map((group) => group.read())));

  /** @param {string} text */
  function write(text) {
    const draft = parse(text);
    groups = sections.map(([, among]) => describedField({ key: "", doc: "", type: "group", keys: among, required: true }, ordered(entriesOf(draft, among)), "", { labels, code: ["transform"] }));
    show(fields, sections.map(([title, among], i) => (title
      ? Object.assign(folded(title, title, groups[i].element), { open: entriesOf(draft, among).length > 0 })
      : groups[i].element)));
    pointOutSlips();
  }

  function pointOutSlips() {
    const draft = parse(read());
    for (const list of ["readers", "writers"]) groups[0].at([list])?.complain(clientsIn(draft, list).map((id) => unknownName("client", id, clients)).filter(Boolean).join(" "));
  }
  fields.addEventListener("change", pointOutSlips);
  write(textOf(stored));

  /**
   * @param {string} text
   * @param {string} baseText
   */
  async function request(text, baseText) {
    const draft = parse(text), known = [...clients, ...clientsIn(stored ?? {}, "readers"), ...clientsIn(stored ?? {}, "writers")];
    if (!(await acceptUnknown("client", [...clientsIn(draft, "readers"), ...clientsIn(draft, "writers")], known, "Save it as it is"))) return undefined;
    // A patch leaves the lines of the keys that have not changed, with their comments.
    const before = parse(baseText || "{}"), changed = editable.filter(({ key }) => JSON.stringify(draft[key]) !== JSON.stringify(before[key]));
    return {
      body: ordered([...(stored ? [/** @type {[string, Json]} */ (["name", name])] : []), ...Object.entries(draft)]),
      patch: ordered(changed.map(({ key }) => [key, draft[key] ?? null])),
    };
  }
  const back = stored ? to.topic(name) : "#/topics";
  return [
    heading({ parent: [stored ? name : "Topics", back], title: stored ? `Edit ${name}` : "New topic", about: stored && "A change applies at once, also to the events that are still undecided." }),
    card(null, editor({ visit, kind: "topic", stored, fields, read, write, textOf, request, next: (saved) => to.topic(saved.name), buttons: linkButton("Cancel", back) })),
  ];
}
