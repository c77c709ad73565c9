// One run, followed as it goes. The files named run-*.js have its parts.
import { get, path, withQuery } from "../api.js";
import { h } from "../dom.js";
import { count, instant } from "../format.js";
import { graph } from "../graph.js";
import { jsonView } from "../json.js";
import { live } from "../live.js";
import { card, heading, notice } from "../parts.js";
import { runActions } from "./run-actions.js";
import { cause, details } from "./run-facts.js";
import { logCard } from "./run-logs.js";
import { isUnderWay, lookOf } from "./run-nodes.js";
import { standing } from "./run-standing.js";
import { openNode, timeline } from "./run-timeline.js";
import { runTable, statusOf } from "./runs.js";

/** @import { Content, Json, Visit } from "../types.js" */

/**
 * @typedef {object} Seen All that the page shows of a run.
 * @property {Json} run
 * @property {Json} shape Its graph, with trouble in place of nodes if that cannot be had.
 * @property {Json} logs
 * @property {Json} [children] The newest of them.
 */

const listedChildren = 10;

/** The run is worth seeing even if its version is gone, or no longer compiles. */
const withoutGraph = (/** @type {Json} */ error) => ([404, 409].includes(error.status) ? { nodes: [], edges: [], trouble: error.message } : Promise.reject(error));

/** @type {(visit: Visit) => Promise<Content>} */
export async function run(visit) {
  /** @type {Seen | undefined} */
  let last;
  let clockAhead = 0, tick = () => {};

  /** Takes out the times that grow by themselves. The timeline counts those on, so the page is redrawn only for news. */
  function stopClocks(/** @type {Json[]} */ parts) {
    for (const part of parts.filter(isUnderWay)) {
      clockAhead = instant(part.started_at) + Number(part.duration_ms) - Date.now();
      delete part.duration_ms;
    }
  }

  /** @type {(signal: AbortSignal) => Promise<Seen>} */
  async function load(signal) {
    const run = await get(path`v1/runs/${visit.name}`, signal), address = path`v1/runs/${run.id}`;
    stopClocks(Object.values(run.nodes));
    const unchanged = run.status !== "running" && JSON.stringify(run) === JSON.stringify(last?.run);
    const [shape, logs] = await Promise.all([
      last && last.run.version === run.version ? last.shape : get(`${address}/graph`, signal).catch(withoutGraph),
      last && unchanged ? last.logs : get(`${address}/logs`, signal).then((fresh) => (stopClocks(fresh.attempts), fresh)),
    ]);
    const calls = shape.trouble || shape.nodes.some((/** @type {Json} */ node) => node.kind === "call");
    const children = calls && (await get(withQuery("v1/runs", { parent: run.id, limit: listedChildren, count: true }), signal));
    for (const child of children?.items ?? []) delete child.nodes;
    return (last = { run, shape, logs, children });
  }

  /** @type {(seen: Seen, refresh: () => Promise<void>) => Content} */
  function draw(seen, refresh) {
    const { run, shape } = seen, rows = timeline(seen, () => Date.now() + clockAhead);
    tick = rows.tick;
    return [
      heading({ parent: ["Runs", "#/runs"], title: `Run of ${run.workflow}`, beside: statusOf(run),
        about: [run.message_id && ["For ", h("strong", run.message_id), " · "], h("code", run.id)], actions: runActions(visit, seen, refresh) }),
      standing(visit, seen, refresh),
      shape.trouble && notice("warn", `Its graph cannot be drawn: ${shape.trouble}`),
      shape.nodes.length > 0 && card("Graph", graph(shape, { statusOf: (/** @type {string} */ name) => lookOf(seen, name), onChoose: openNode })),
      h("div.columns",
        h("div.stack",
          card("Timeline", rows.element),
          run.status === "succeeded" && !run.airflow && card("Result", jsonView(run.result, "result")),
          logCard(seen.logs)),
        h("div.stack", card("Parameters", jsonView(run.params, "params")), card("Details", details(run)), card("Cause", cause(run)))),
      childrenCard(seen),
    ];
  }

  const ticking = setInterval(() => getSelection()?.isCollapsed && tick(), 1000);
  visit.signal.addEventListener("abort", () => clearInterval(ticking));
  return live(visit.signal, load, draw, { every: 1000, isFinal: ({ run }) => run.status === "succeeded" });
}

/** @type {(seen: Seen) => Content} */
function childrenCard({ run, children }) {
  if (!children?.items?.length) return null;
  const all = children.next && h("a", { href: withQuery("#/runs", { parent: run.id }) }, `All ${count(children.count)}${children.count_capped ? "+" : ""}`);
  return card(["Runs that it started", all], runTable(children.items));
}
