// The dialog that begins a backfill, for a rule's page and a scheduled workflow's.
import { action } from "./actions.js";
import { call, post } from "./api.js";
import { ask } from "./dialogs.js";
import { h, show } from "./dom.js";
import { plural } from "./format.js";
import { checkbox, field, input } from "./forms.js";
import { to } from "./parts.js";

/** @import { Visit } from "./types.js" */

/**
 * A button that asks for a period, begins the backfill and opens its page. A role that may not gets none.
 * @param {Visit} visit
 * @param {{rule: string, workflow?: undefined} | {workflow: string, rule?: undefined}} subject
 */
export const backfillButton = (visit, subject) => visit.may("operate") && action("Backfill", () => askForBackfill(visit, subject));

/**
 * @param {Visit} visit
 * @param {{rule?: string, workflow?: string}} subject
 */
async function askForBackfill(visit, { rule, workflow }) {
  const since = input("since", rule ? "24h" : "7d", { required: true }), until = input("until", "", { placeholder: "now" });
  const force = checkbox("force", "Go back that far anyway, at the risk of acting twice", false), forced = force.querySelector("input");
  const forecast = h("p", { role: "status" });
  force.hidden = true;
  const asked = () => ({ rule, workflow, since: since.value.trim(), until: until.value.trim() || undefined, force: forced.checked });

  let latest = 0;
  /** Only a schedule's ticks can be counted beforehand. A period that is refused is explained when it is sent. */
  async function count() {
    const turn = ++latest;
    show(forecast, "\u00a0");
    const counted = await post("v1/backfills", { ...asked(), dry_run: true }, visit.signal).catch(() => null);
    if (turn === latest && counted) show(forecast, counted.total ? `This starts ${plural(counted.total, "run")}.` : "No tick of that period lacks a run.");
  }
  const period = h("div.fields", field("From", since), field("To", until),
    h("p.hint.whole", "Each is how long ago, such as 90m, 24h or 7d, or a time in UTC, such as 2027-03-14 or 2027-03-14 09:30."));
  if (workflow) {
    let timer = 0;
    for (const control of [since, until, forced]) control.addEventListener("input", () => (clearTimeout(timer), (timer = setTimeout(count, 300))));
    count();
  }

  const operation = await ask({
    title: rule ? `Backfill the rule ${rule}` : `Backfill the schedule of ${workflow}`, label: "Start the backfill",
    fields: [
      h("p.muted", rule
        ? "The rule acts, for real, on the past events that its topic still keeps. It skips those that it has met before."
        : "Each past tick of the schedule that has no run gets one."),
      period, workflow && forecast, force],
    submit: (id) => call("POST", "v1/backfills", { id, body: asked() }).catch((error) => {
      if (error.status === 422 && /\bforce\b/.test(error.message)) force.hidden = false;
      throw error;
    }),
  });
  if (operation) visit.go(to.operation(operation.id));
}
