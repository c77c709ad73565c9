// The list of topics.
import { getAll } from "../api.js";
import { h } from "../dom.js";
import { count, sentence } from "../format.js";
import { live } from "../live.js";
import { badge, card, empty, heading, link, linkButton, table } from "../parts.js";
import { topicsOf } from "./rule-facts.js";

/** @import { Content, Json, Visit } from "../types.js" */

/** @typedef {[string, (topic: Json) => Content, string?]} Column */

export const builtIn = new Map([
  ["pollen.lifecycle", "Your runs and their nodes, as they succeed or fail."],
  ["pollen.errors", "Failures that will be tried again."],
  ["pollen.alerts", "Final failures, and backlogs that cross their threshold."],
  ["pollen.rules", "Changes to your rules."],
]);

/**
 * A topic's readers or writers. One that is no client is pointed out, since it is likely a slip.
 * @type {(list: string[] | undefined, clients: string[]) => Content}
 */
export function clientList(list, clients) {
  if (!list?.length) return h("span.muted", "the admin");
  return list.map((id, i) => [i > 0 && ", ", id === "*" ? "everyone" : id, id !== "*" && !clients.includes(id) && [" ", badge("no such client", "warn")]]);
}

/** @type {(signal: AbortSignal) => Promise<string[]>} The ids of the clients, which only the admin may list. */
export const clientIDs = async (signal) => ["admin", ...(await getAll("v1/clients", signal)).map((/** @type {Json} */ client) => client.id)];

/** @param {Visit} visit */
export async function topics({ me, may, signal }) {
  const [rules, clients] = await Promise.all([may("read") ? getAll("v1/rules", signal) : [], me.admin && may("read") ? clientIDs(signal) : undefined]);
  /** @type {Column} */
  const name = ["Name", (topic) => [link("topic", topic.name), topic.webhook && [" ", badge("webhook")], topic.stalled && h("p.hint", badge("stalled"), " ", sentence(topic.stalled.reason))]];
  /** @type {Column} */
  const ruleCount = ["Your rules", (topic) => rules.filter((/** @type {Json} */ rule) => topicsOf(rule).includes(topic.name)).length, "number"];
  /** @type {Column[]} */
  const columns = clients
    ? [name, ["Readers", (topic) => clientList(topic.readers, clients)], ["Writers", (topic) => clientList(topic.writers, clients)], ruleCount, ["Undecided", (topic) => count(topic.lag), "number"]]
    : [name, ["You may", (topic) => [topic.read && "read", topic.write && "write"].filter(Boolean).join(" and "), "wide"], ruleCount];
  /** @type {Column} */
  const carries = ["Carries", (topic) => h("span.muted", builtIn.get(topic.name)), "wide"];
  const none = me.admin
    ? empty("No topics yet", "Add one, or write a rule: a rule of the admin's registers the topic that it names.")
    : empty("No topic is open to you yet", `Ask the admin to list ${me.client} among a topic's readers or writers.`);
  const list = await live(signal, async (bound) => (clients ? getAll("v1/topics", bound) : me.topics), (/** @type {Json[]} */ all) => {
    const own = all.filter((topic) => !builtIn.has(topic.name));
    return card(null, own.length ? table(columns, own) : none);
  }, { every: 5000, rows: (/** @type {Json[]} */ all) => all.map((topic) => topic.name) });
  const ownTopics = me.topics.filter((topic) => builtIn.has(topic.name));
  return [
    heading({ title: "Topics", about: "The streams that events arrive on.", actions: me.admin && may("author") && linkButton("New topic", "#/new-topic", true) }),
    list,
    ownTopics.length > 0 && card("Built in", table([name, carries, ruleCount], ownTopics)),
  ];
}
