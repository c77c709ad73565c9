// The audit trail, and why an event did or did not fire a rule.
import { submitButton } from "../actions.js";
import { get, getAll, path, withQuery } from "../api.js";
import { explanation } from "../clauses.js";
import { h } from "../dom.js";
import { sentence, time } from "../format.js";
import { input, select } from "../forms.js";
import { jsonView } from "../json.js";
import { filters, liveList } from "../lists.js";
import { badge, card, empty, heading, link, linkButton, notice, table, to } from "../parts.js";

/** @import { Content, Json, Visit } from "../types.js" */

const outcomes = ["triggered", "duplicate", "windowed", "paused", "expired", "skipped", "dropped", "denied", "loop", "failed"];

const kinds = [
  ["", "Any record"], ["match", "Matches"], ["rule", "Changes to rules"], ["workflow", "Changes to workflows"], ["topic", "Changes to topics"],
  ["run", "Acts on runs"], ["failure", "Acts on failures"], ["operation", "Operations"], ["request", "Requests by other clients"],
];

/** @type {(names: string[], chosen?: string) => string[]} A rule that is gone can still be asked about. */
const including = (names, chosen) => [...new Set(chosen ? [...names, chosen] : names)];

/** @type {(visit: Visit) => Promise<Content>} */
export async function audit(visit) {
  const { message_id, rule, outcome, kind, why } = visit.query, narrowed = rule || outcome || kind;
  const none = () => (message_id ? empty("No record has this message id", narrowed ? "The other filters may hide it." : "Only matches are recorded, and no rule of yours has matched such an event.")
    : narrowed ? empty("No record fits these filters", "", linkButton("Show all records", "#/audit"))
      : empty("Nothing has happened yet", "Every match is recorded here with its outcome, and so is every change to a rule or a workflow.", visit.may("author") && linkButton("Write a rule", "#/new-rule", true)));
  const [rules, list] = await Promise.all([
    getAll("v1/rules", visit.signal),
    liveList(visit, "v1/audit", { message_id, rule, outcome, kind: kind ?? "all" }, (items) => card(null, items.length ? table(columns, items) : none())),
  ]);
  const names = rules.map(({ name }) => name), asked = why ?? rule;
  return [
    heading({ title: "Audit trail", about: "What was decided and changed, and by whom. Search by message id to ask why a rule did or did not fire." }),
    filters("#/audit",
      input("message_id", message_id, { type: "search", placeholder: "Message id", "aria-label": "Message id", class: "grow" }),
      select("rule", [["", "Any rule"], ...including(names, rule)], rule, { "aria-label": "Rule" }),
      select("kind", kinds, kind, { "aria-label": "Kind of record" }),
      select("outcome", [["", "Any outcome"], ...including(outcomes, outcome)], outcome, { "aria-label": "Outcome" }),
      submitButton("Search")),
    message_id && (names.length > 0 || asked) && (await whyCard(message_id, names, asked, visit.signal)),
    list,
  ];
}

/** @type {(id: string, rules: string[], asked: string | undefined, signal: AbortSignal) => Promise<Content>} */
async function whyCard(id, rules, asked, signal) {
  const ask = filters("#/audit",
    input("message_id", id, { type: "hidden" }),
    select("why", including(rules, asked), asked, { "aria-label": "The rule to ask about" }),
    submitButton("Explain", false));
  if (!asked) return card("Why did it not fire?", h("p.muted", "Choose a rule to follow this event through it, as the rule was at the time."), ask);
  try {
    const answer = await get(withQuery(path`v1/rules/${asked}/explain`, { message_id: id }), signal);
    const { fired, event, topic, position } = answer;
    return card(fired ? "Why did it fire?" : "Why did it not fire?", ask,
      h("div.columns", explanation(answer), event && h("div.stack",
        h("div", h("p.hint", "Received on ", link("topic", topic), " at ", time(answer.time)), jsonView(event)),
        rules.includes(asked) && h("div.actions", linkButton("Try it in the rule's editor", withQuery(to.rule(asked), { topic, position }))))));
  } catch (error) {
    return card("Why did it not fire?", ask, notice("warn", sentence(error.message)));
  }
}

/** @type {(record: Json) => Content} */
function subject({ kind, rule, name, version, outcome, workflow }) {
  if (kind === "match") return link("rule", rule);
  const hasPage = ["rule", "workflow", "topic", "connection", "operation"].includes(kind) && outcome !== "deleted";
  const numbered = version > 0 && outcome !== "deleted" && ["rule", "workflow"].includes(kind);
  return [
    h("span.muted", `${kind} `), hasPage ? link(kind, name) : name,
    numbered ? [", ", h("a", { href: to[/** @type {"rule" | "workflow"} */ (kind)](name, version) }, `version ${version}`)] : version > 1 && h("span.muted", `, version ${version}`),
    workflow && [h("span.muted", " of "), link("workflow", workflow)],
    rule && [h("span.muted", workflow ? ", by the rule " : " of the rule "), link("rule", rule)],
  ];
}

/** @type {(record: Json) => Content} The token or person, or else the part of the service or the client that acted. */
function actorOf({ actor, by, role, owner, referrer }) {
  if (actor === "watcher") return h("span.muted", "the rule");
  const details = [by && role, by && actor !== owner && `of ${actor}`, referrer && `from ${referrer}`].filter(Boolean);
  return [by ?? actor, details.length > 0 && h("p.hint", details.join(", "))];
}

/** @type {[string, (record: Json) => Content, string?][]} */
const columns = [
  ["Time", (record) => time(record.time)],
  ["Outcome", ({ outcome }) => badge(outcome.replaceAll("_", " "))],
  ["Subject", (record) => [subject(record), record.reason && h("p.hint", sentence(record.reason))], "wide"],
  ["Message", ({ message_id: id, rule }) => id && h("a.id", { href: to.message(id, rule), title: id }, id), "short"],
  ["Run", ({ run_id: id, run_owner: owner }) => (id && owner ? h("span.muted", { title: id }, `of ${owner}`) : link("run", id)), "short"],
  ["By", actorOf],
];
