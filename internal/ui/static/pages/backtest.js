// @ts-nocheck
// What a draft rule would have done to the events that its topic has kept.
import { form, submitButton } from "../actions.js";
import { Problem, stream } from "../api.js";
import { h, show } from "../dom.js";
import { count, plural, time } from "../format.js";
import { select } from "../forms.js";
import { notice, table, to } from "../parts.js";

const periods = [["1h", "The last hour"], ["24h", "The last 24 hours"], ["7d", "The last 7 days"]];
const measures = { matched: "Matched", triggered: "Would run", runs: "In this many runs", duplicate: "Duplicates", windowed: "Held by the gate", expired: "Expired at the gate", failed: "Would fail", denied: "Denied", loop: "Stopped as a loop" };
const mostShown = 12;

/** saved is the name of the rule that the draft would replace, if any. */
export function backtest(definition, saved, signal) {
  const since = select("since", periods, "24h", { "aria-label": "Period" });
  let running;
  const stop = h("button", { type: "button", hidden: true, onclick: () => running.abort() }, "Stop");
  const progress = h("span.hint");
  async function submit() {
    running = new AbortController();
    stop.hidden = false;
    try {
      for await (const line of stream("v1/backtests", { rule: definition(), since: since.value }, AbortSignal.any([signal, running.signal]))) {
        if (line.error) throw new Problem(line.error);
        if (!line.progress) return report(line, saved);
        show(progress, `${plural(line.progress.events, "event")} so far`);
      }
      throw new Error("The answer was cut off.");
    } catch (error) {
      if (running.signal.aborted) return h("p.muted", "Stopped.");
      throw error.mistakes?.length ? new Error(`Mend the rule first: ${error.mistakes[0].message}`) : error;
    } finally {
      stop.hidden = true;
      show(progress);
    }
  }
  return form(h("p.muted", "Replays past events through this draft. Nothing runs, and nothing is saved."), [since, submitButton("Backtest", false), stop, progress], submit);
}

function report({ topics, since, events, draft, live, newly_fired: gained, stopped, approximate }, saved) {
  const topic = topics.join(" and ");
  if (!events) return h("p", `The topic ${topic} has no events since `, time(since), ".");
  const change = (title, { count: n, message_ids: ids }) => n > 0 && h("div",
    h("h3", `${plural(n, "event")} ${title}`),
    h("p.meta", ids.slice(0, mostShown).map((id) => h("a.id", { href: to.message(id, saved), target: "_blank", rel: "opener" }, id)),
      n > mostShown && h("span.muted", `and ${count(n - mostShown)} more`)));
  return h("div.stack.report",
    h("p", h("strong", plural(events, "event")), ` on ${topic} since `, time(since), "."),
    table([
      ["Outcome", (measure) => measures[measure], "wide"],
      live && ["Saved rule", (measure) => count(live[measure]), "number"],
      ["This draft", (measure) => count(draft[measure]), "number"],
    ], Object.keys(measures).filter((measure, i) => i < 2 || [draft, live].some((side) => side?.[measure] && (measure !== "runs" || side.runs !== side.triggered)))),
    draft.first_failure && notice("warn", "The first to fail would be ", h("code", draft.first_failure.message_id), `: ${draft.first_failure.message}`),
    approximate && h("p.hint", "So many events matched that duplicates far apart may count as new."),
    change("would newly fire", gained),
    change("would no longer fire", stopped),
    live && !gained.count && !stopped.count && h("p.muted", "The draft fires on the same events as the saved rule."));
}
