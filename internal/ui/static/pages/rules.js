// @ts-nocheck
import { getAll } from "../api.js";
import { h } from "../dom.js";
import { badge, card, empty, heading, link, linkButton, table } from "../parts.js";
import { runOf } from "./rule-form.js";

function actionOf(rule) {
  if (rule.put_workflow) return h("span.muted", "saves a workflow");
  const { workflow, owner = rule.owner, node } = runOf(rule);
  return [owner === rule.owner ? link("workflow", String(workflow)) : `${workflow} of ${owner}`, node && h("span.muted", ` · ${node}`)];
}

export async function rules({ signal }) {
  const items = await getAll("v1/rules", signal);
  const add = linkButton("New rule", "#/new-rule", true);
  return [
    heading({ title: "Rules", about: "Which events start which workflows.", actions: items.length > 0 && add }),
    card(null, items.length ? table([
      ["Name", (rule) => link("rule", rule.name)],
      ["Topic", (rule) => link("topic", String(rule.topic))],
      ["Condition", (rule) => h("code.clipped", { title: String(rule.match) }, String(rule.match)), "wide"],
      ["Runs", actionOf],
      ["State", (rule) => badge(rule.aside ? "set aside" : rule.error ? "broken" : rule.enabled ? "enabled" : "disabled")],
    ], items) : empty("No rules yet", ["A rule watches a topic for events that meet a condition, such as ", h("code", 'type = "order" and total > 100'), ", and runs a workflow for each."], add)),
  ];
}
