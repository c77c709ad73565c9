// The filter that chooses a stretch of time.
import { h } from "./dom.js";
import { select } from "./forms.js";

const presets = [["15m", "Last 15 minutes"], ["1h", "Last hour"], ["24h", "Last 24 hours"], ["7d", "Last 7 days"]];

/** @type {(text: string | undefined) => boolean} */
const isDuration = (text) => /^[\d.]+\s*[a-zµ]/i.test(text ?? "");

/** @type {(text: string | undefined) => string} A time as a datetime-local field holds it, which is in the browser's zone. */
function asLocal(text) {
  const date = new Date(text ?? "");
  return Number.isNaN(date.getTime()) ? "" : new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

/**
 * Controls for a filters form, which give it `since` and, unless the period has no end, `until`.
 * @param {{since?: string, until?: string}} query
 * @param {{hasEnd?: boolean}} [options]
 */
export function periodFilter({ since = "", until = "" }, { hasEnd = true } = {}) {
  const exact = Boolean(until) || (Boolean(since) && !isDuration(since));
  const other = !exact && since && !presets.some(([value]) => value === since) ? [[since, `Last ${since}`]] : [];
  const choice = select("since", [["", "Any time"], ...presets, ...other], exact ? undefined : since, { "aria-label": "Time" });
  // The last option stands for the fields below, and has the value of the first.
  const custom = h("option", { value: exact ? since : "", selected: exact }, hasEnd ? "Between…" : "Since…");
  const end = h("input", { type: "hidden", name: "until", value: until });
  choice.append(custom);

  /** @type {(label: string, holder: {value: string}) => HTMLElement} */
  function timeField(label, holder) {
    const control = h("input", { type: "datetime-local", step: 1, value: asLocal(holder.value), "data-key": label });
    control.addEventListener("input", () => (holder.value = control.value && new Date(control.value).toISOString()));
    return h("label", label, control);
  }
  const fields = h("div.period", { hidden: !exact }, timeField("From", custom), hasEnd && timeField("To", end), h("button", "Apply"));
  choice.addEventListener("change", (/** @type {Event} */ event) => {
    fields.hidden = !custom.selected;
    if (custom.selected) event.stopPropagation(); // there is nothing to apply until a time has been typed
    else end.value = "";
  });
  return [choice, fields, hasEnd && end];
}
