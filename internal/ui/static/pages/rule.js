// One rule: its state and controls, above its editor, what it holds, or its versions.
import { action } from "../actions.js";
import { get, getAll, path, post, withQuery } from "../api.js";
import { backfillButton } from "../backfill.js";
import { keysOf } from "../described.js";
import { h } from "../dom.js";
import { plural, sentence } from "../format.js";
import { card, empty, heading, linkButton, notice, source, to, toast } from "../parts.js";
import { rollBackButton, versionsCard } from "../versions.js";
import { deleteButton, origin } from "./definition.js";
import { loadRule, ruleEditor } from "./rule-editor.js";
import { gateOf, runOf, stateBadge, withoutPlaces } from "./rule-facts.js";
import { heldNow } from "./rule-keys.js";

/** @import { Content, Json, Visit } from "../types.js" */

const parent = ["Rules", "#/rules"];

/** @type {(visit: Visit) => Promise<Content>} */
export async function rule(visit) {
  const { name, query, page, signal } = visit;
  /** @type {Content} */
  let remains;
  /** @param {Error & {status?: number}} error A rule that is gone may have left its versions. */
  async function orItsVersions(error) {
    remains = error.status === 404 && await versionsOf(visit);
    if (!remains) throw error;
  }
  const [keys, workflows, stored] = await Promise.all([keysOf("rule", signal), getAll("v1/workflows", signal), name ? loadRule(name, signal).catch(orItsVersions) : undefined]);
  if (remains) {
    return [heading({ parent, title: name, about: "There is no rule of this name any more.", actions: linkButton("Audit trail", withQuery("#/audit", { rule: name })) }), remains];
  }
  if (!stored) {
    const top = heading({ parent, title: "New rule", about: "Each clause is tried on an event as you type. Nothing runs until you save." });
    if (workflows.length || query.as) return [top, await ruleEditor(visit, undefined, keys, workflows)];
    return [top, card(null, empty("A rule needs a workflow to run",
      ["Add one first; the example takes a few seconds. A rule that runs another client's workflow, or saves one, can be ", h("a", { href: "#/new-rule?as=yaml" }, "written as YAML"), "."],
      linkButton("New workflow", "#/new-workflow", true)))];
  }
  const tab = query.version ? "versions" : (query.tab ?? "");
  const tabs = [["", "Definition"], ["held", "Held now"], ["versions", "Versions"]];
  return [
    heading({ parent, title: name, beside: stateBadge(stored), about: origin(stored), actions: controls(visit, stored) }),
    remarksOn(stored, withQuery(page, { tab: "held" })),
    h("nav.segments", { "aria-label": "Parts of the rule" }, tabs.map(([id, label]) => h("a", { href: withQuery(page, { tab: id }), "aria-current": id === tab && "page" }, label))),
    await (tab === "held" ? heldNow(visit, stored, gateOf(stored, keys)) : tab === "versions" ? versionsOf(visit, stored) : ruleEditor(visit, stored, keys, workflows)),
  ];
}

/** @type {(visit: Visit, stored?: Json) => Promise<Content>} The list of versions, below the one that the address names. */
async function versionsOf(visit, stored) {
  const { name, query: { version }, signal } = visit;
  const list = await versionsCard(visit, "rule", name, stored);
  if (!list || !version) return list;
  const shown = await get(withQuery(path`v1/rules/${name}/source`, { version }), signal);
  const beside = shown.version === stored?.version ? linkButton("Edit", to.rule(name)) : rollBackButton(visit, "rule", name, shown.version, stored);
  return [card([`The text of version ${shown.version}`, beside], source(shown.text)), list];
}

/** @type {(rule: Json) => string | undefined} The client to whom its runs belong, if that is not its own. */
const otherOwnerOf = (rule) => [runOf(rule).owner].find((owner) => owner && owner !== rule.owner);

/** @type {(visit: Visit, stored: Json) => Content} */
function controls(visit, stored) {
  const { name, paused, state } = stored;
  const [label, verb, done] = paused ? ["Resume", "resume", `Resumed ${name}.`] : ["Pause", "pause", `Paused ${name}. It keeps its matches until it is resumed.`];
  async function pauseOrResume() {
    await post(path`v1/rules/${name}/${verb}`);
    toast(done);
    visit.go(withQuery(visit.page, visit.query));
  }
  return [
    linkButton("Audit trail", withQuery("#/audit", { rule: name })),
    stored.run && !otherOwnerOf(stored) && linkButton("Its runs", withQuery("#/runs", { rule: name })),
    visit.may("operate") && (paused || state !== "disabled") && action(label, pauseOrResume, { key: `${verb} rule ${name}` }),
    state !== "disabled" && backfillButton(visit, { rule: name }),
    !stored.file && deleteButton(visit, "rule", stored),
  ];
}

/** @type {(stored: Json, held: string) => Content} */
function remarksOn(stored, held) {
  const { state, error, paused, queued, warnings = [] } = stored, owner = otherOwnerOf(stored);
  return [
    stored.description && h("p.message", stored.description),
    error && notice("bad", state === "aside" ? sentence(error) : `It cannot act as it is written. ${sentence(withoutPlaces(error))}`),
    paused && state !== "disabled" && notice("warn", "It is paused, and keeps its matches until it is resumed.", queued > 0 && [" It has ", h("a", { href: held }, plural(queued, "event")), " so far."]),
    warnings.map((/** @type {string} */ warning) => notice("warn", sentence(withoutPlaces(warning)))),
    stored.unindexed && h("p.muted.message", `${sentence(stored.unindexed)}.`),
    owner && h("p.muted", `Its runs belong to ${owner}, whose workflow it starts, so they are not among yours. Its audit trail lists each one that it has started.`),
  ];
}
