// @ts-nocheck
import { form, submitButton } from "../actions.js";
import { get, path, post, withQuery } from "../api.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { field, input, select } from "../forms.js";
import { graph } from "../graph.js";
import { jsonView, parse } from "../json.js";
import { live } from "../live.js";
import { badge, card, folded, heading, link, linkButton, source, table, to } from "../parts.js";
import { deleteButton, origin, remarks } from "./definition.js";
import { runTable } from "./runs.js";

export async function workflow(visit) {
  const { name, signal } = visit;
  const address = path`v1/workflows/${name}`;
  const stored = await get(address, signal);
  const shape = stored.error ? { nodes: [] } : await get(`${address}/graph`, signal);
  const latest = await live(signal, () => get(withQuery("v1/runs", { workflow: name, limit: 5 }), signal), ({ items }) =>
    items.length > 0 && card(["Latest runs", h("a", { href: withQuery("#/runs", { workflow: name }) }, "All its runs")], runTable(items, { workflow: false })));
  const errors = stored.routes && await live(signal, () => get(withQuery(`${address}/errors`, { limit: 150 }), signal), ({ items }) =>
    items.length > 0 && card(["Latest errors of its routes", h("span.muted", "On this instance, since it started")], errorTable(items)));
  return [
    heading({
      parent: ["Workflows", "#/workflows"], title: name, about: [origin(stored), stored.airflow && [" · runs the Airflow DAG ", h("code", stored.airflow.dag)]],
      actions: [linkButton("Write a rule for it", withQuery("#/new-rule", { workflow: name })),
        !stored.file && [linkButton("Edit", `${to.workflow(name)}/edit`), deleteButton(visit, "workflow", stored)]],
    }),
    remarks(stored),
    stored.next_ticks && h("p.muted", "Its schedule starts it next at ", stored.next_ticks.map((tick, i) => [i > 0 && ", ", h("code", tick)]), "."),
    stored.routes && card("Routes", routeTable(Object.values(stored.routes))),
    shape.nodes.length > 0 && card(["Graph", shape.edges.some((edge) => edge.call || edge.undo) && h("span.muted", "A dashed line is a call by a fork or the like, and a dotted one leads to an undo")], graph(shape)),
    h("div.columns.even",
      !stored.error && card("Try it", tryForm(address, stored, shape, signal)),
      card("Definition", source(stored.definition), Object.entries(stored.files).map(([file, text]) => folded(file, h("code", file), source(text))))),
    errors,
    latest,
  ];
}

const callers = { token: "a Pollen token", jwt: "an end user's token", none: "anyone" };

const routeTable = (routes) => table([
  ["Route", ({ method, path: address }) => h("code", `${method ?? ""} ${address}`.trim())],
  ["Node", ({ node, durable }) => [node, durable && [" ", badge("durable")]]],
  ["Open to", ({ auth }) => callers[auth]],
], routes);

const errorTable = (errors) => table([
  ["Time", (error) => time(error.time)],
  ["Request", (error) => [h("code", `${error.method} ${error.path}`), h("div.muted", h("code", error.request_id))]],
  ["Status", ({ status }) => badge(String(status), status >= 500 ? "bad" : "warn")],
  ["Why", ({ node, message, run_id: run }) => [node && `In the node ${node}: `, message, run && [" ", link("run", run)]]],
], errors);

/** A parameter's field. Its read method gives the value, or undefined to leave the parameter out. */
function paramField(name, { type, required, default: fallback, description }) {
  const placeholder = required ? null : type === "string" && fallback !== null ? fallback : JSON.stringify(fallback);
  const control = type === "bool"
    ? select(name, [...(required ? [] : [["", `${fallback} (default)`]]), "true", "false"])
    : input(name, "", { placeholder, required: required && type !== "string", class: type !== "string" && "mono" });
  const element = field([name, h("span.muted", ` ${type}${required ? "" : ", optional"}`)], control, description);
  element.classList.toggle("whole", type === "list" || type === "map");
  element.read = () => {
    if (control.value === "" && !required) return undefined;
    if (type === "string") return control.value;
    try {
      return parse(control.value);
    } catch (error) {
      if (type === "list" || type === "map") throw new Error(`${name} must be a ${type}, written as JSON: ${error.message}`);
      return control.value; // the service says if text will not do
    }
  };
  return element;
}

function tryForm(address, stored, shape, signal) {
  const isFlow = shape.nodes.length > 0;
  const fields = Object.entries(stored.params ?? {}).map(([name, about]) => [name, paramField(name, about)]);
  const conf = !isFlow && !fields.length && paramField("conf", { type: "map", default: {} });
  const target = select("target node", shape.nodes.map(({ name }) => name), shape.target);
  async function submit(button) {
    const params = conf ? conf.read() : Object.fromEntries(fields.map(([name, element]) => [name, element.read()]));
    const node = target.value === shape.target ? "" : target.value;
    if (button === "Call") return jsonView(await post(withQuery(`${address}/call`, { node }), params, signal));
    location.hash = to.run((await post(`${address}/runs`, { node, params })).id);
  }
  return form(
    h("div.fields", conf || fields.map(([, element]) => element), shape.nodes.length > 1 && field("Target node", target)),
    [submitButton("Start a run"), isFlow && [submitButton("Call", false), h("span.hint", "A call gives the result and keeps no record.")]],
    submit);
}
