// @ts-nocheck
// How a rule fared on an event: clause by clause, and stage by stage.
import { h } from "./dom.js";
import { brief } from "./json.js";
import { badge, link, notice, to, toneOf } from "./parts.js";

const marks = { good: ["✓", "holds"], bad: ["✕", "does not hold"], plain: ["–", "undecided"] };

const mark = (tone, label = marks[tone][1]) => h("span.mark", { class: tone, role: "img", "aria-label": label }, marks[tone][0]);

function clauseItem(clause) {
  const saw = ({ text, value }) => h("div.saw", h("code", text), " is ", h("code.value", value === null ? "missing or null" : brief(value, 240)));
  return h("li",
    mark(clause.undecided ? "plain" : clause.held ? "good" : "bad"),
    h("div", h("code", { class: clause.clauses?.length ? "muted" : null }, clause.text), clause.saw?.map(saw),
      clause.hint && h("p.hint", "Hint: ", clause.hint), clause.clauses?.length > 0 && clauseList(clause.clauses)));
}

const clauseList = (all) => h("ul.clauses", all.map(clauseItem));

/** The parts of a whole rule. Its own text is on the page already. */
export const clauses = (whole) => clauseList(whole.clauses?.length > 1 ? whole.clauses : [whole]);

/** The answer of the explain route. */
export function explanation(answer) {
  // The service puts clauses between backticks. Any others are the event's own text.
  const textsOf = (clause) => [`\`${clause.text}\``, ...(clause.clauses ?? []).flatMap(textsOf)];
  const quoted = new Set(answer.stages.flatMap((stage) => stage.clauses ?? []).flatMap(textsOf));
  const withCode = (text) => text.split(/(`[^`]+`)/).map((part) => (quoted.has(part) ? h("code", part.slice(1, -1)) : part));
  const stage = ({ stage: name, status, detail, clauses: parts }) => h("li", { class: status },
    mark(toneOf(status), status),
    h("strong", name === "window" ? "gate" : name), h("div", h("p.muted", withCode(detail)), parts?.map(clauses)));
  return h("div.stack",
    notice(answer.fired ? "good" : "warn",
      h("p", withCode(answer.summary)),
      h("p.meta", badge(answer.outcome.replace("_", " ")), h("span", link("rule", answer.rule), answer.rule_version > 0 && [", ", h("a", { href: to.rule(answer.rule, answer.rule_version) }, `version ${answer.rule_version}`)]),
        answer.run_id && h("span", "run ", link("run", answer.run_id)))),
    h("ol.stages", answer.stages.map(stage)));
}
