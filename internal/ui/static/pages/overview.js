// The first page: what needs a person, and what has been going on.
import { get, withQuery } from "../api.js";
import { chart } from "../chart.js";
import { h } from "../dom.js";
import { count, plural } from "../format.js";
import { live } from "../live.js";
import { card, heading } from "../parts.js";
import { attention } from "./overview-attention.js";
import { runTable } from "./runs.js";

/** @import { Content, Json, Visit } from "../types.js" */

const periods = { "10m": "10 minutes", "1h": "1 hour", "24h": "24 hours" };

/** @type {(visit: Visit) => Promise<Content>} */
export async function overview({ query, signal, may }) {
  const period = Object.hasOwn(periods, query.period) ? query.period : "1h";
  /** @param {AbortSignal} bound */
  async function load(bound) {
    const [figures, { items: runs }] = await Promise.all([get(`v1/overview?period=${period}`, bound), get("v1/runs?limit=5", bound)]);
    for (const run of runs) delete run.nodes; // their times grow, and would have the page redrawn for nothing
    const has = async (/** @type {string} */ kind) => (await get(`v1/${kind}?limit=1`, bound)).items.length > 0;
    return { figures, runs, done: !runs.length && may("author") && (await Promise.all([has("workflows"), has("rules")])) };
  }
  const choices = Object.entries(periods).map(([value, label]) => h("a", { href: withQuery("#/", { period: value }), "aria-current": value === period && "true" }, label));
  /** @type {(data: Json) => unknown[]} */
  const rows = ({ figures: { now, troubles, operations }, runs }) => [now.failures > 0, now.approvals > 0, troubles, [...operations, ...runs].map(({ id }) => id)];
  return [
    heading({ title: "Overview", about: "Events arrive, rules match them, and each match starts a run.", actions: h("nav.segments", { "aria-label": "Period" }, choices) }),
    await live(signal, load, ({ figures, runs, done }) => [
      attention(figures),
      done && firstSteps(done),
      h("div.charts", charts(figures).map((series) => chart(series, figures)), rightNow(figures)),
      runs.length > 0 && card(["Latest runs", h("a", { href: "#/runs" }, "All runs")], runTable(runs)),
    ], { rows }),
  ];
}

/** @type {(values: number[]) => number} */
const sum = (values) => values.reduce((a, b) => a + b);

/** @type {(overview: {series: Record<string, number[]>}) => Json[]} */
function charts({ series }) {
  /** @type {(title: string, values: number[], tone: string, href: string, note: Content) => Json} */
  const total = (title, values, tone, href, note) => ({ title, values, tone, href, note, figure: sum(values) });
  const backlog = series.queued.map((queued, i) => queued + series.undecided[i]), repeats = sum(series.repeats);
  const matchesNote = repeats ? ["with ", h("a", { href: "#/audit?outcome=duplicate" }, plural(repeats, "repeat")), " ignored"] : "by your rules";
  return [
    total("Events", series.events, "busy", "#/topics", "received"),
    { ...total("Matches", series.matches, "accent", "#/audit", matchesNote),
      describe: (/** @type {number} */ i) => count(series.matches[i]) + (series.repeats[i] ? `, with ${plural(series.repeats[i], "repeat")}` : "") },
    total("Runs", series.runs, "good", "#/runs", "finished"),
    total("Failures", series.failures, "bad", "#/failures", "final"),
    { title: "Backlog", values: backlog, tone: "warn", href: "#/runs?status=queued", figure: Math.max(...backlog), note: "at its peak",
      describe: (/** @type {number} */ i) => `${count(series.queued[i])} queued runs, ${count(series.undecided[i])} undecided events` },
  ];
}

/** @type {(overview: Json) => Content} */
function rightNow({ now, count_limit: limit }) {
  /** @type {(label: string, status: string, tone: string) => Content} */
  const row = (label, status, tone) =>
    h("a", { href: `#/runs?status=${status}` }, h("span.dot", { class: now[status] ? tone : "plain" }), label, h("strong", count(now[status]), now[status] >= limit && "+"));
  return h("section.card.now", h("h2", "Runs right now"), h("div",
    row("Running", "running", "busy"), row("Queued", "queued", "warn"), row("Waiting", "waiting", "warn"), row("Retrying", "retrying", "warn"), row("Being undone", "undoing", "warn")));
}

/** @type {(done: boolean[]) => Content} */
function firstSteps([hasWorkflow, hasRule]) {
  /** @type {(done: boolean, title: string, href: string, text: string) => Content} */
  const step = (done, title, href, text) => h("li", { class: done && "done" }, h("a", { href }, title), done && h("span.muted", " (done)"), h("p.muted", text));
  return card("Three steps to a first run", h("ol.steps",
    step(hasWorkflow, "Add a workflow", "#/new-workflow", "The work to do: a graph of scripts and web calls."),
    step(hasRule, "Write a rule", "#/new-rule", "Which events should start it, and with what parameters."),
    step(false, "Send an event", "#/topics", "From the topic's page, or from your own program.")));
}
