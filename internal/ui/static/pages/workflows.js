// @ts-nocheck
import { getAll } from "../api.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { badge, card, empty, heading, link, linkButton, table } from "../parts.js";

export async function workflows({ signal }) {
  const items = await getAll("v1/workflows", signal);
  const add = linkButton("New workflow", "#/new-workflow", true);
  return [
    heading({ title: "Workflows", about: "The work that rules, schedules and programs can start.", actions: items.length > 0 && add }),
    card(null, items.length ? table([
      ["Name", (w) => [link("workflow", w.name), " ", w.error && badge("broken")]],
      ["Parameters", (w) => h("span.muted", Object.keys(w.params ?? {}).join(", ")), "wide"],
      ["Nodes", (w) => (w.airflow ? h("span.muted", "in Airflow") : w.nodes?.length), "number"],
      ["Version", (w) => w.version, "number"],
      ["Changed", (w) => time(w.updated_at), "number"],
    ], items) : empty("No workflows yet", "A workflow is a graph of scripts and web calls. Start from a small example here, or put a YAML file in the project's workflows folder.", add)),
  ];
}
