// Work that went finally wrong: by cause, or one by one.
import { action } from "../actions.js";
import { get, getAll, withQuery } from "../api.js";
import { actInBulk, selection } from "../bulk.js";
import { h } from "../dom.js";
import { plural, timeText } from "../format.js";
import { select } from "../forms.js";
import { filters, liveList } from "../lists.js";
import { live } from "../live.js";
import { card, empty, heading, linkButton, notice } from "../parts.js";
import { failureKinds, filterInWords, withoutBlanks } from "../selections.js";
import { failureCard, groupCard } from "./failure-cards.js";

/** @import { Json, Visit } from "../types.js" */

const periods = [["", "Any time"], ["1h", "The last hour"], ["24h", "The last 24 hours"], ["7d", "The last 7 days"]];

// The filters that only a link sets, such as a group's. They have no control.
const linkedKeys = ["group", "code", "node", "topic", "until"];

const mostGroups = 200;

/** @param {Visit} visit */
export async function failures(visit) {
  const { view, workflow, rule, kind, since } = visit.query;
  const filter = withoutBlanks(Object.fromEntries(["workflow", "rule", "kind", "since", ...linkedKeys].map((key) => [key, visit.query[key]])));
  const [workflows, rules, list] = await Promise.all([
    getAll("v1/workflows", visit.signal), getAll("v1/rules", visit.signal), view === "each" ? oneByOne(visit, filter) : byCause(visit, filter),
  ]);
  /** @type {(all: string, items: Json[], chosen?: string) => unknown[]} The chosen name stays, even if it has been deleted. */
  const names = (all, items, chosen) => [["", all], ...new Set([...items.map(({ name }) => name), chosen].filter(Boolean))];
  /** @type {(label: string, to?: string) => HTMLElement} */
  const tab = (label, to) => h("a", { href: withQuery("#/failures", { ...filter, view: to }), "aria-current": (view === "each") === Boolean(to) && "page" }, label);
  const ownPeriod = since && !periods.some(([value]) => value === since) && [since, `Since ${since.includes("T") ? timeText(since) : since}`];
  return [
    heading({
      title: "Failures", about: "Work that went finally wrong. Mend the cause, then redrive it.",
      actions: h("nav.segments", { "aria-label": "View" }, tab("By cause"), tab("One by one", "each")),
    }),
    linkedKeys.some((key) => filter[key])
      ? notice("plain", `${filterInWords(filter, "failure")}. `, h("a", { href: "#/failures" }, "Show all failures"))
      : filters("#/failures",
        h("input", { type: "hidden", name: "view", value: view }),
        select("workflow", names("Any workflow", workflows, workflow), workflow, { "aria-label": "Workflow" }),
        select("rule", names("Any rule", rules, rule), rule, { "aria-label": "Rule" }),
        select("kind", [["", "Any kind"], ...Object.entries(failureKinds)], kind, { "aria-label": "Kind" }),
        select("since", ownPeriod ? [...periods, ownPeriod] : periods, since, { "aria-label": "Period" })),
    list,
  ];
}

/** @param {Record<string, string>} filter */
const none = (filter) => card(null, Object.keys(filter).length
  ? empty("No failure fits these filters", "Those that have been redriven or dismissed are no longer listed.", linkButton("Show all failures", "#/failures"))
  : empty("Nothing has failed", "Work that goes wrong for good, after its retries, waits here.", linkButton("See runs that are retrying", "#/runs?status=retrying")));

/**
 * @param {Visit} visit
 * @param {Record<string, string>} filter
 */
function byCause(visit, filter) {
  /** @type {(list: Json, refresh: () => Promise<void>) => import("../types.js").Content} */
  function draw({ items, next }, refresh) {
    if (!items.length) return none(filter);
    const total = items.reduce((/** @type {number} */ sum, /** @type {Json} */ group) => sum + group.count, 0);
    const all = (/** @type {string} */ label, /** @type {"redrive" | "dismiss"} */ name) => action(label, async () => (await actInBulk(visit, name, filter)) && refresh());
    return [
      h("div.bulk-bar",
        h("span.muted", next ? `The ${mostGroups} largest causes have ${plural(total, "failure")}. Filter to see the others.` : `${plural(total, "failure")} with ${plural(items.length, "cause")}`),
        items.length > 1 && visit.may("operate") && h("div.actions", all("Redrive every cause", "redrive"), all("Dismiss every cause", "dismiss"))),
      items.map((/** @type {Json} */ group) => groupCard(visit, group, refresh)),
    ];
  }
  return live(visit.signal, (signal) => get(withQuery("v1/failures/groups", { ...filter, limit: mostGroups }), signal), draw,
    { rows: ({ items }) => items.map((/** @type {Json} */ group) => group.id) });
}

/**
 * @param {Visit} visit
 * @param {Record<string, string>} filter
 */
function oneByOne(visit, filter) {
  const chosen = selection(visit, "failure", filter);
  return liveList(visit, "v1/failures", { ...filter, count: true }, (items, refresh, list) => (items.length
    ? [chosen.bar(list, refresh), items.map((failure) => failureCard(visit, failure, chosen.box(failure), () => (chosen.forget(failure.id), refresh())))]
    : none(filter)));
}
