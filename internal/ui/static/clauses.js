// How a rule fared on an event: clause by clause, and stage by stage.
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { brief } from "./json.js";
import { badge, link, notice, toneOf } from "./parts.js";

const marks = { good: ["✓", "holds"], bad: ["✕", "does not hold"], plain: ["–", "undecided"] };

const mark = (tone, label = marks[tone][1]) => h("span.mark", { class: tone, role: "img", "aria-label": label }, marks[tone][0]);

function clauseItem(clause) {
  const saw = ({ text, value }) => h("div.saw", h("code", text), " is ", h("code.value", value === null ? "missing or null" : brief(value, 240)));
  return h("li",
    mark(clause.undecided ? "plain" : clause.held ? "good" : "bad"),
    h("div", h("code", { class: clause.clauses?.length ? "muted" : null }, clause.text), clause.saw?.map(saw), clause.clauses?.length > 0 && clauseList(clause.clauses)));
}

const clauseList = (all) => h("ul.clauses", all.map(clauseItem));

/** The parts of a whole rule. Its own text is on the page already. */
export function clauses(whole) {
  const [first] = whole.clauses ?? [];
  return clauseList(whole.clauses?.length > 1 && whole.text.includes(first.text) ? whole.clauses : [whole]);
}

/** The answer of the explain route. */
export function explanation(answer) {
  const stage = ({ stage: name, status, detail, clauses: parts }) => h("li", { class: status },
    mark(toneOf(status), status),
    h("div", h("strong", name), " ", h("span.muted", detail), parts?.map(clauses)));
  return h("div.stack",
    notice(answer.fired ? "good" : "warn",
      h("p", sentence(answer.summary)),
      h("p.meta", badge(answer.outcome.replace("_", " ")), h("span", link("rule", answer.rule), answer.rule_version > 0 && `, version ${answer.rule_version}`),
        answer.run_id && h("span", "run ", link("run", answer.run_id)))),
    h("ol.stages", answer.stages.map(stage)));
}
