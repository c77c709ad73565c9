import { get, path, withQuery } from "../api.js";
import { backfillButton } from "../backfill.js";
import { h } from "../dom.js";
import { count, time } from "../format.js";
import { graph } from "../graph.js";
import { live } from "../live.js";
import { badge, card, folded, heading, link, linkButton, notice, source, table, to } from "../parts.js";
import { poolButtons, poolState, poolUsage } from "../pool-controls.js";
import { rollBackButton, versionsCard } from "../versions.js";
import { deleteButton, origin, remarks } from "./definition.js";
import { runTable } from "./runs.js";
import { tryForm } from "./workflow-try.js";

/** @import { Content, Json, Visit } from "../types.js" */

const parent = ["Workflows", "#/workflows"];

/** @param {Visit} visit */
export async function workflow(visit) {
  const { name, signal, query } = visit, address = path`v1/workflows/${name}`;
  let missing;
  const stored = await get(address, signal).catch((error) => (error.status === 404 ? void (missing = error) : Promise.reject(error)));
  const versions = await versionsCard(visit, "workflow", name, stored);
  if (!stored && !versions) throw missing;
  if (query.version && query.version !== String(stored?.version)) return [await earlier(visit, stored), versions];
  if (!stored) return [heading({ parent, title: name, beside: badge("deleted") }), notice("warn", "This workflow has been deleted. Its versions can still be read and restored."), versions];

  const [shape, pool, errors, latest] = await Promise.all([shapeOf(visit, stored), poolCard(visit, stored), stored.routes && routeErrors(visit), latestRuns(visit)]);
  const mayEdit = visit.may("author") && !stored.file;
  return [
    heading({
      parent, title: name, about: about(stored),
      actions: [
        stored.next_ticks && backfillButton(visit, { workflow: name }),
        visit.may("author") && linkButton("Write a rule for it", withQuery("#/new-rule", { workflow: name })),
        mayEdit && [linkButton("Edit", `${to.workflow(name)}/edit`), deleteButton(visit, "workflow", stored)],
      ],
    }),
    remarks(stored),
    stored.next_ticks && h("p.muted", "Its schedule starts it next at ", stored.next_ticks.map((/** @type {string} */ tick, /** @type {number} */ i) => [i > 0 && ", ", h("code", tick)]), "."),
    pool,
    routesCard(stored),
    errors,
    graphCard(shape),
    !stored.error && visit.may("operate") ? h("div.columns.even", card("Try it", tryForm(visit, stored, shape)), definitionCard(stored)) : definitionCard(stored),
    latest,
    versions,
  ];
}

/** @type {(visit: Visit, current?: Json) => Promise<Content>} */
async function earlier(visit, current) {
  const { name, signal, query } = visit;
  const old = await get(withQuery(path`v1/workflows/${name}`, { version: query.version }), signal);
  return [
    heading({ parent, title: name, beside: badge(`version ${old.version}`), about: about(old), actions: rollBackButton(visit, "workflow", name, old.version, current) }),
    notice("warn", "This is an earlier version. ", current ? h("a", { href: to.workflow(name) }, `Open the current one, version ${current.version}`) : "The workflow has been deleted since."),
    remarks(old),
    graphCard(await shapeOf(visit, old)),
    definitionCard(old),
  ];
}

/** @type {(stored: Json) => Content} */
const about = (stored) => [origin(stored), stored.airflow && [" · runs the Airflow DAG ", h("code", stored.airflow.dag)]];

/** @type {(visit: Visit, stored: Json) => Promise<Json>} */
const shapeOf = async ({ name, signal }, { error, version }) => (error ? { nodes: [] } : get(withQuery(path`v1/workflows/${name}/graph`, { version }), signal));

/** @param {Json} shape */
function graphCard(shape) {
  const hasCalls = shape.edges?.some((/** @type {Json} */ edge) => edge.call || edge.undo);
  return shape.nodes.length > 0 && card(["Graph", hasCalls && h("span.muted", "A dashed line is a call by a fork or the like, and a dotted one leads to an undo")], graph(shape));
}

/** @param {Json} stored */
const definitionCard = ({ definition, files }) => card("Definition", source(definition), Object.entries(files).map(([file, text]) => folded(file, h("code", file), source(text))));

/** @type {(visit: Visit, stored: Json) => Promise<Content>} */
async function poolCard(visit, { runs_in: name }) {
  if (!name) return null;
  const isOwn = name.includes("/");
  if (!isOwn && !visit.me.admin) return h("p.muted", "It runs in the shared pool ", h("code", name), ", which the admin sizes.");
  return live(visit.signal, (signal) => get(path`v1/pools/${name}`, signal), (pool, refresh) => h("section.card.pool-strip",
    h("h2", isOwn ? "Its pool" : `The shared pool ${name}`), h("div", poolState(pool)), poolUsage(pool), h("span.muted", `${count(pool.queued)} queued`),
    // A pool that others share is changed where they can all be seen.
    isOwn ? poolButtons(visit, pool, refresh) : h("div.actions", linkButton("Open the pools", "#/pools"))));
}

/** @param {Visit} visit */
function latestRuns({ name, signal }) {
  const links = h("span.meta", h("a", { href: withQuery("#/failures", { workflow: name }) }, "Its failures"), h("a", { href: withQuery("#/runs", { workflow: name }) }, "All its runs"));
  return live(signal, (bound) => get(withQuery("v1/runs", { workflow: name, limit: 5 }), bound),
    ({ items }) => items.length > 0 && card(["Latest runs", links], runTable(items, { workflow: false })),
    { rows: ({ items }) => items.map((/** @type {Json} */ { id }) => id) });
}

/** @type {Record<string, string>} */
const callers = { token: "a Pollen token", jwt: "an end user's token", none: "anyone" };

/** @param {Json} stored */
const routesCard = ({ routes }) => routes && card("Routes", table([
  ["Route", (/** @type {Json} */ route) => h("code", `${route.method ?? ""} ${route.path}`.trim())],
  ["Node", (/** @type {Json} */ { node, durable }) => [node, durable && [" ", badge("durable")]]],
  ["Open to", (/** @type {Json} */ { auth }) => callers[auth]],
], Object.values(routes)));

/** @param {Json[]} errors */
const errorTable = (errors) => table([
  ["Time", (/** @type {Json} */ error) => time(error.time)],
  ["Request", (/** @type {Json} */ error) => [h("code", `${error.method} ${error.path}`), h("div.muted", h("code", error.request_id))]],
  ["Status", (/** @type {Json} */ { status }) => badge(String(status), status >= 500 ? "bad" : "warn")],
  ["Why", (/** @type {Json} */ { node, message, run_id: run }) => [node && `In the node ${node}: `, message, run && [" ", link("run", run)]]],
], errors);

/** How many errors show before the fold. */
const errorsShown = 5;

/** @param {Visit} visit */
const routeErrors = ({ name, signal }) => live(signal, (bound) => get(withQuery(path`v1/workflows/${name}/errors`, { limit: 150 }), bound), ({ items }) =>
  items.length > 0 && card(["Latest errors of its routes", h("span.muted", "On this instance, since it started")], errorTable(items.slice(0, errorsShown)),
    items.length > errorsShown && folded("earlier errors", `${count(items.length - errorsShown)} earlier`, h("div.card.bare", errorTable(items.slice(errorsShown))))),
{ rows: ({ items }) => items.map((/** @type {Json} */ error) => error.request_id) });
