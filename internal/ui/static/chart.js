// @ts-nocheck
// A bar for each interval of the overview.
import { h } from "./dom.js";
import { clock, count } from "./format.js";

/** The least of 1, 2, 5, 10, 20, … that holds n. */
function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return [1, 2, 5, 10].map((factor) => factor * power).find((top) => top >= n);
}

const compact = new Intl.NumberFormat("en", { notation: "compact" });

/** describe says what the value at an index means. */
export function chart({ title, tone, href, figure, note, values, describe = (i) => count(values[i]) }, { start, step_seconds: step }) {
  const peak = Math.max(...values);
  const top = roundUp(peak);
  const timeAt = (i, seconds) => clock(new Date(Date.parse(start) + i * step * 1000), seconds);
  const bar = (value, i) => h("div", { "data-tip": `${timeAt(i, step < 60)} · ${describe(i)}` }, value > 0 && h("i", { style: { height: `${(100 * value) / top}%` } }));
  const summary = peak ? `${title}: highest at ${timeAt(values.indexOf(peak))}, with ${describe(values.indexOf(peak))}` : `${title}: none`;
  return h("section.card.chart", { class: tone },
    h("h2", h("a", { href }, title)),
    h("p.figure", h("strong", count(figure)), h("span.muted", note)),
    h("div.plot", { role: "img", "aria-label": summary, "data-top": peak ? compact.format(top) : "" }, values.map(bar)),
    h("div.axis", h("span", timeAt(0, false)), h("span", timeAt(values.length / 2, false)), h("span", "now")));
}
