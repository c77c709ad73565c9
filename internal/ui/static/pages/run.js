// @ts-nocheck
import { action } from "../actions.js";
import { get, path, post } from "../api.js";
import { h } from "../dom.js";
import { duration, instant, plural, sentence, time } from "../format.js";
import { graph } from "../graph.js";
import { jsonView } from "../json.js";
import { live } from "../live.js";
import { badge, card, facts, folded, heading, link, notice, to, toast, toneOf } from "../parts.js";
import { causeOf, statusOf, took } from "./runs.js";

export async function run({ name: id, signal }) {
  const address = path`v1/runs/${id}`;
  let shape;
  const load = async () => {
    const record = await get(address, signal);
    // The run is worth seeing even if its version is gone, or no longer compiles.
    const withoutGraph = (error) => ([404, 409].includes(error.status) ? { nodes: [], edges: [], trouble: error.message } : Promise.reject(error));
    shape ??= await get(`${address}/graph`, signal).catch(withoutGraph);
    return record;
  };
  return live(signal, load, (record, refresh) => {
    const nodes = new Map(Object.entries(record.nodes));
    const control = (label, verb, done) => action(label, () => post(`${address}/${verb}`).then(() => (toast(done), refresh())), { key: "control" });
    return [
      heading({
        parent: ["Runs", "#/runs"], title: `Run of ${record.workflow}`, beside: statusOf(record), about: h("code", record.id),
        actions: !record.finished_at ? record.status !== "undoing" && control("Cancel", "cancel", "Asked the run to stop.")
          : record.status !== "succeeded" && !record.undone && control("Retry", "retry", "The run is queued again."),
      }),
      standing(record),
      record.airflow?.warning && notice("warn", sentence(record.airflow.warning)),
      shape.trouble && notice("warn", `Its graph cannot be drawn: ${shape.trouble}`),
      shape.nodes.length > 0 && card("Graph", graph(shape, { statusOf: (name) => nodeStatus(record, nodes, shape, name), onChoose: openNode })),
      h("div.columns",
        h("div.stack",
          record.status === "succeeded" && !record.airflow && card("Result", jsonView(record.result, "result")),
          card("Timeline", nodes.size ? timeline(nodes, record) : h("p.muted", "No node has been reported.")),
          card("Parameters", jsonView(record.params, "params"))),
        h("div.stack", card("Details", details(record)), card("Cause", cause(record)))),
    ];
  }, { every: 1000, isFinal: (record) => record.status === "succeeded" });
}

function nodeStatus(record, nodes, shape, name, seen = new Set()) {
  if (nodes.has(name)) return nodes.get(name).status;
  if (!nodes.size) return record.finished_at ? "not run" : "pending";
  // A node that is used only inside a fork has no record of its own.
  const inFork = (edge) => edge.from === name && !seen.has(edge.to) &&
    (nodes.has(edge.to) ? edge.call : nodeStatus(record, nodes, shape, edge.to, seen.add(name)) === "for each item");
  return shape.edges.some(inFork) ? "for each item" : record.status === "running" ? "pending" : "not run";
}

function openNode(name) {
  const row = [...document.querySelectorAll(".timeline details")].find((element) => element.dataset.key === `node ${name}`);
  if (!row) return;
  row.open = true;
  row.querySelector("summary").focus();
}

function standing({ status, error, wake_at: wake, waits_for: waitsFor, pool, retry_count: retries, max_retry_count: most }) {
  const fault = error && [h("p", h("strong", error.node ? `The node ${error.node} failed` : "The run failed"), " ", badge(error.code, "bad")), h("p.message", sentence(error.message))];
  switch (status) {
    case "failed": return notice("bad", fault);
    case "retrying": return notice("warn", fault, h("p", `Retry ${retries} of ${most} is due at `, time(wake), "."));
    case "undoing": return notice("warn", error?.code !== "canceled" && fault, h("p", "What has succeeded is being undone."));
    case "waiting": return notice("warn", "It is waiting for an event, an answer, another run or a time", wake && [", until ", time(wake)], ".");
    case "queued": return notice("warn", waitsFor ? sentence(waitsFor) : `It is queued for a slot in the pool ${pool}.`);
  }
}

function timeline(nodes, record) {
  const timed = [...nodes.values()].filter((node) => node.started_at);
  const start = timed.reduce((least, node) => Math.min(least, instant(node.started_at)), Infinity);
  const span = timed.reduce((most, node) => Math.max(most, instant(node.started_at) - start + node.duration_ms), 0.001);
  const share = (ms) => `${(99 * ms) / span}%`;
  const startOf = ([, node]) => (node.started_at ? instant(node.started_at) : Number.MAX_VALUE);
  const row = ([name, node]) => folded(`node ${name}`, [
    h("span.name", name, node.attempts > 1 && h("span.muted", ` · ${plural(node.attempts, "attempt")}`)),
    h("span.track", node.started_at && h("i", { class: toneOf(node.status), style: { left: share(instant(node.started_at) - start), width: share(node.duration_ms) } })),
    h("span.number", node.started_at && node.status !== "running" && duration(Number(node.duration_ms))),
    badge(node.status),
  ], h("div.stack",
    facts({
      Started: time(node.started_at), Attempts: node.attempts ?? 0,
      Error: record.error?.node === name && sentence(record.error.message),
      Result: node.omitted ? "Too large to keep" : node.recalled && "Recalled from an earlier attempt",
    }),
    "result" in node && jsonView(node.result, `result ${name}`)));
  return h("div.timeline", [...nodes].sort((a, b) => startOf(a) - startOf(b)).map(row));
}

const details = (record) => facts({
  Workflow: [link("workflow", record.workflow), `, version ${record.version}`],
  Target: record.node,
  Airflow: record.airflow && h("a", { href: record.airflow.url, rel: "noreferrer" }, `${record.airflow.dag_id}, ${record.airflow.state ?? "not triggered"}`),
  Parent: record.parent_id && h("a.id", { href: to.run(record.parent_id) }, record.parent_id),
  Undone: record.undone?.join(", "),
  Pool: record.pool,
  Retries: `${record.retry_count} of ${record.max_retry_count}`,
  Created: time(record.created_at),
  Started: time(record.started_at),
  Finished: time(record.finished_at),
  Took: took(record),
});

function cause(record) {
  const { type, topic, message_id: id, rule, client, depth, time: when } = record.cause;
  return [
    facts({
      [type === "rule" ? "Rule" : "Source"]: causeOf(record), Topic: link("topic", topic),
      Message: id && h("a.id", { href: to.message(id, client === record.owner && rule) }, id),
      Time: time(when), Chain: depth > 0 && `${plural(depth, "run")} led to this one`,
    }),
    record.event && folded("event", record.cause.route ? "The request" : "The event", jsonView(record.event, "event text")),
  ];
}
