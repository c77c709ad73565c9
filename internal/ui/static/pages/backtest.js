// What a draft rule would have done to the events that its topic has kept.
import { form, submitButton } from "../actions.js";
import { Problem, stream } from "../api.js";
import { h, show } from "../dom.js";
import { count, plural, sentence, time } from "../format.js";
import { select } from "../forms.js";
import { notice, table, to } from "../parts.js";

/** @import { Content, Json } from "../types.js" */

const periods = [["1h", "The last hour"], ["24h", "The last 24 hours"], ["7d", "The last 7 days"], ["", "All that is kept"]];

/** @type {[string, (tally: Json) => number][]} The first two are shown even if they are 0. */
const measures = [
  ["Matched", (tally) => tally.matched], ["Would run", (tally) => tally.triggered], ["In this many runs", (tally) => tally.runs],
  ["Duplicates", (tally) => tally.duplicate], ["Still held by the gate", (tally) => tally.held], ["Left out by the gate", (tally) => tally.windowed - tally.held],
  ["Expired at the gate", (tally) => tally.expired], ["Would fail", (tally) => tally.failed], ["Denied", (tally) => tally.denied], ["Stopped as a loop", (tally) => tally.loop],
];

/** @type {Record<string, string>} */
const ofSavedRule = {
  disabled: "The saved rule is disabled, so it matches nothing.", broken: "The saved rule is broken.",
  paused: "The saved rule is paused, but was tried as if it were not.", aside: "The saved rule is set aside, but was tried as if it were not.",
};

const mostShown = 12;

/**
 * @param {() => string} draft Gives the rule's text.
 * @param {string | undefined} saved The name of the rule that the draft would replace.
 * @param {AbortSignal} signal
 */
export function backtest(draft, saved, signal) {
  const since = select("since", periods, "24h", { "aria-label": "Period" });
  let running = new AbortController();
  const stop = h("button", { type: "button", hidden: true, onclick: () => running.abort() }, "Stop");
  const progress = h("span.hint");
  async function submit() {
    running = new AbortController();
    stop.hidden = false;
    try {
      // With a line end, the text cannot be taken for a rule's name.
      for await (const line of stream("v1/backtests", { rule: `${draft()}\n`, name: saved, since: since.value }, AbortSignal.any([signal, running.signal]))) {
        if (line.error) throw new Problem(line.error);
        if (!line.progress) return report(line, saved);
        show(progress, `${plural(line.progress.events, "event")} so far`);
      }
      throw new Error("The answer was cut off.");
    } catch (error) {
      if (running.signal.aborted) return h("p.muted", "Stopped.");
      const mistake = error.mistakes?.[0]?.message;
      if (!mistake) throw error;
      return notice("bad", / needs the key /.test(mistake) ? "Fill in the rule first." : `Mend the rule first. ${sentence(mistake)}`);
    } finally {
      stop.hidden = true;
      show(progress);
    }
  }
  return form(h("p.muted", "Replays past events through this draft. Nothing runs, and nothing is saved."), [since, submitButton("Backtest", false), stop, progress], submit);
}

/** @type {(result: Json) => (string | false)[]} What the figures rest on. */
const conditionsOf = ({ topics, filtered, undecodable, draft, live, approximate }) => [
  filtered > 0 && `The topic's filter drops ${count(filtered)} of them before any rule.`,
  undecodable > 0 && `${count(undecodable)} cannot be decoded.`,
  ["disabled", "paused"].includes(draft.state) && `The draft is ${draft.state}, but was tried as if it were enabled.`,
  live && live.topics.join() !== topics.join() && `The saved rule's figures are for ${live.topics.join(" and ")}.`,
  ofSavedRule[live?.state],
  approximate && "So many events matched that duplicates far apart may count as new.",
];

/** @type {(result: Json, saved?: string) => Content} */
function report(result, saved) {
  const { topics, since, events, draft, live, newly_fired: gained, stopped, undecided } = result;
  /** @type {(title: string, sample: {count: number, message_ids: string[]}) => Content} */
  const change = (title, { count: n, message_ids: ids }) => n > 0 && h("div",
    h("h3", `${plural(n, "event")} ${title}`),
    h("p.meta", ids.slice(0, mostShown).map((id) => h("a.id", { href: to.message(id, saved), target: "_blank", rel: "opener" }, id)),
      n > mostShown && h("span.muted", `and ${count(n - mostShown)} more`)));
  const counted = h("p", h("strong", events ? plural(events, "event") : "No events"), ` on ${topics.join(" and ")}`, since && [" since ", time(since)], ". ", conditionsOf(result).filter(Boolean).join(" "));
  if (!events && !live?.matched) return h("div.report", counted);
  const sides = [draft, live].filter(Boolean), gathers = sides.some((side) => side.runs !== side.triggered);
  const rows = measures.filter(([, of], i) => i < 2 || (i === 2 ? gathers : sides.some(of)));
  /** @type {(title: string, tally: Json) => Json[]} */
  const column = (title, tally) => tally && [title, (/** @type {typeof measures[0]} */ [, of]) => count(of(tally)), "number"];
  return h("div.stack.report", counted,
    table([["Outcome", (/** @type {string[]} */ [title]) => title, "wide"], column("Saved rule", live), column("This draft", draft)], rows),
    draft.first_failure && notice("warn", "The first to fail would be ", h("code", draft.first_failure.message_id), `: ${draft.first_failure.message}`),
    change("would newly fire", gained),
    change("would no longer fire", stopped),
    change("would fire under one of the two, and still be held by the other's gate", undecided),
    live && !gained.count && !stopped.count && !undecided.count && h("p.muted", "The draft fires on the same events as the saved rule."));
}
