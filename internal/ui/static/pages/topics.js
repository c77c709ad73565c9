// @ts-nocheck
import { form, submitButton } from "../actions.js";
import { getAll, post } from "../api.js";
import { h } from "../dom.js";
import { count, sentence } from "../format.js";
import { field, input } from "../forms.js";
import { live } from "../live.js";
import { badge, card, empty, heading, link, table, to } from "../parts.js";

export const builtIn = new Map([
  ["pollen.lifecycle", "Your runs and their nodes, as they succeed or fail."],
  ["pollen.errors", "Failures that will be tried again."],
  ["pollen.alerts", "Final failures, and backlogs that cross their threshold."],
  ["pollen.rules", "Changes to your rules."],
]);

export async function topics({ me, signal }) {
  const rules = Map.groupBy(await getAll("v1/rules", signal), (rule) => String(rule.topic));
  const load = async () => (me.admin ? getAll("v1/topics", signal) : me.topics);
  const name = ["Name", (topic) => [link("topic", topic.name), topic.stalled && h("p.hint", badge("stalled"), " ", sentence(topic.stalled.reason))]];
  const ruleCount = ["Your rules", (topic) => rules.get(topic.name)?.length ?? 0, "number"];
  const clients = (list) => h("span.muted", [list ?? []].flat().join(", ").replace("*", "everyone") || "the admin");
  const columns = me.admin
    ? [name, ["Readers", (topic) => clients(topic.readers)], ["Writers", (topic) => clients(topic.writers)], ruleCount, ["Undecided", (topic) => count(topic.lag), "number"]]
    : [name, ["You may", (topic) => [topic.read && "read", topic.write && "write"].filter(Boolean).join(" and "), "wide"], ruleCount];
  const none = me.admin
    ? empty("No topics yet", "Add one below, or write a rule: a rule of the admin's registers the topic that it names.")
    : empty("No topic is open to you yet", `Ask the admin to list ${me.client} among a topic's readers or writers.`);
  const list = await live(signal, load, (all) => {
    const own = all.filter((topic) => !builtIn.has(topic.name));
    return card(null, own.length ? table(columns, own) : none);
  }, { every: 5000 });
  return [
    heading({ title: "Topics", about: "The streams that events arrive on." }),
    list,
    me.admin && card("Add a topic", addForm()),
    card("Built in", table([name, ["Carries", (topic) => h("span.muted", builtIn.get(topic.name)), "wide"], ruleCount], me.topics.filter((topic) => builtIn.has(topic.name)))),
  ];
}

function addForm() {
  const name = input("name", "", { required: true, placeholder: "orders" });
  const [readers, writers] = ["readers", "writers"].map((list) => input(list, "", { placeholder: "Client ids, or * for all" }));
  const ids = (control) => control.value.split(/[\s,]+/).filter(Boolean);
  return form(h("div.fields.three", field("Name", name), field("Readers", readers), field("Writers", writers)), submitButton("Add"), async () => {
    location.hash = to.topic((await post("v1/topics", { name: name.value.trim(), readers: ids(readers), writers: ids(writers) })).name);
  });
}
