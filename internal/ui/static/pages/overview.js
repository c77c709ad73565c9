// @ts-nocheck
import { get, withQuery } from "../api.js";
import { chart } from "../chart.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { live } from "../live.js";
import { card, heading } from "../parts.js";
import { runTable } from "./runs.js";

const periods = { "10m": "10 minutes", "1h": "1 hour", "24h": "24 hours" };

export async function overview({ query, signal }) {
  const period = Object.hasOwn(periods, query.period) ? query.period : "1h";
  const load = async () => {
    const [figures, { items: runs }] = await Promise.all([get(`v1/overview?period=${period}`, signal), get("v1/runs?limit=5", signal)]);
    const has = async (kind) => (await get(`v1/${kind}?limit=1`, signal)).items.length > 0;
    return { figures, runs, done: runs.length ? null : await Promise.all([has("workflows"), has("rules")]) };
  };
  const choice = ([value, label]) => h("a", { href: withQuery("#/", { period: value }), "aria-current": value === period && "true" }, label);
  return [
    heading({ title: "Overview", about: "Events arrive, rules match them, and each match starts a run.", actions: h("nav.segments", { "aria-label": "Period" }, Object.entries(periods).map(choice)) }),
    await live(signal, load, ({ figures, runs, done }) => [
      done && firstSteps(done),
      h("div.charts", charts(figures).map((series) => chart(series, figures)), rightNow(figures)),
      runs.length > 0 && card(["Latest runs", h("a", { href: "#/runs" }, "All runs")], runTable(runs)),
    ]),
  ];
}

function charts({ series }) {
  const total = (title, values, tone, href, note) => ({ title, values, tone, href, note, figure: values.reduce((a, b) => a + b) });
  const backlog = series.queued.map((queued, i) => queued + series.undecided[i]);
  return [
    total("Events", series.events, "busy", "#/topics", "received"),
    total("Matches", series.matches, "accent", "#/audit", "by your rules"),
    total("Runs", series.runs, "good", "#/runs", "finished"),
    total("Failures", series.failures, "bad", "#/failures", "final"),
    { title: "Backlog", values: backlog, tone: "warn", href: "#/runs?status=queued", figure: Math.max(...backlog), note: "at its peak",
      describe: (i) => `${count(series.queued[i])} queued runs, ${count(series.undecided[i])} undecided events` },
  ];
}

function rightNow({ now, count_limit: limit }) {
  const row = (label, n, href, tone) => h("a", { href }, h("span.dot", { class: n ? tone : "plain" }), label, h("strong", count(n), n >= limit && "+"));
  const runs = (label, status, tone) => row(label, now[status], `#/runs?status=${status}`, tone);
  return h("section.card.now", h("h2", "Right now"), h("div",
    runs("Running", "running", "busy"), runs("Queued for a slot", "queued", "warn"), runs("Waiting for an event", "waiting", "warn"),
    runs("Retrying", "retrying", "warn"), row("Failures to look at", now.failures, "#/failures", "bad")));
}

function firstSteps([hasWorkflow, hasRule]) {
  const step = (done, title, href, text) => h("li", { class: done && "done" }, h("a", { href }, title), done && h("span.muted", " (done)"), h("p.muted", text));
  return card("Three steps to a first run", h("ol.steps",
    step(hasWorkflow, "Add a workflow", "#/new-workflow", "The work to do: a graph of scripts and web calls."),
    step(hasRule, "Write a rule", "#/new-rule", "Which events should start it, and with what parameters."),
    step(false, "Send an event", "#/topics", "From the topic's page, or from your own program.")));
}
