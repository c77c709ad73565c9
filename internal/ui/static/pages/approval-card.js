// One approval and its buttons, as the inbox, its own page and its run's page show it.
import { action } from "../actions.js";
import { get, path, post } from "../api.js";
import { ask } from "../dialogs.js";
import { h } from "../dom.js";
import { time, timeText } from "../format.js";
import { field } from "../forms.js";
import { brief } from "../json.js";
import { badge, facts, to, toast } from "../parts.js";

/** @import { Content, Json, Visit } from "../types.js" */

const or = new Intl.ListFormat("en", { type: "disjunction" });

/** @type {(answer: Json) => string} */
const verdictOf = ({ approved }) => (approved ? "approved" : "rejected");

/** @type {(answer: Json) => string} */
const giverOf = ({ by, person }) => (person === by ? by : `${person} (for ${by})`);

/**
 * Sends an answer. If another came first, it fails with who gave that.
 * @type {(visit: Visit, id: string, given: {approved: boolean, comment: string}) => Promise<void>}
 */
async function send({ me }, id, given) {
  const address = path`v1/approvals/${id}`;
  try {
    await post(address, given);
  } catch (error) {
    const first = error.status === 409 && (await get(address)).answer;
    if (!first) throw error;
    // The first may be this very answer, if the service's reply to it was lost.
    if (first.by === me.client && first.person === me.by && first.approved === given.approved && first.comment === given.comment) return;
    const comment = first.comment && `, saying “${first.comment}”`;
    throw new Error(`Your answer was not taken: ${giverOf(first)} ${verdictOf(first)} this first, at ${timeText(first.at)}${comment}.`, { cause: error });
  }
}

/** @type {(visit: Visit, approval: Json, approved: boolean, refresh: () => Promise<void>) => Content} */
function answerButton(visit, { id, workflow, message }, approved, refresh) {
  const label = approved ? "Approve" : "Reject";
  function open() {
    const comment = h("textarea.comment", { name: "comment", rows: 2 });
    return ask({
      title: `${label} this step of ${workflow}?`, label, danger: !approved, decline: "Close",
      fields: [h("p.message", message), field("Comment (optional)", comment, "The workflow gets it with your answer, and the audit trail keeps it.")],
      submit: () => send(visit, id, { approved, comment: comment.value.trim() }).then(() => toast(`You have ${verdictOf({ approved })} it.`)).finally(refresh),
    });
  }
  return action(`${label}…`, open, { kind: approved && "primary", key: `${label} ${id}` });
}

/** @type {(visit: Visit, approval: Json, refresh: () => Promise<void>) => Content} */
function outcome(visit, approval, refresh) {
  const { open, answer, approvers, expires_at: expires } = approval;
  if (answer) return [h("p", badge(verdictOf(answer)), ` by ${giverOf(answer)} at `, time(answer.at)), answer.comment && h("p.message", `“${answer.comment}”`)];
  if (!open) return h("p", badge("closed"), Date.parse(expires) < Date.now() ? " Nobody answered, and its time has run out." : " Its run no longer waits for an answer.");
  if (approval.may_answer) return h("div.actions", answerButton(visit, approval, true, refresh), answerButton(visit, approval, false, refresh));
  return h("p.muted", approvers.includes(visit.me.client) ? `The role ${visit.me.role} may not answer.` : `Only ${or.format(approvers)} may answer.`);
}

/** @type {(visit: Visit, approval: Json, refresh: () => Promise<void>, options?: {onItsRun?: boolean}) => Content} */
export function approvalCard(visit, approval, refresh, { onItsRun = false } = {}) {
  const { id, owner, workflow, node, params = {} } = approval;
  const run = owner === visit.me.client ? h("a", { href: to.run(approval.run_id) }, `a run of ${workflow}`) : `${owner}'s ${workflow}`;
  const data = Object.entries(params).map(([name, value]) => h("span", h("span.muted", `${name} `), h("code", brief(value, 200))));
  return h("section.card.approval", { class: onItsRun && "warn" },
    h("h2.message", h("a", { href: to.approval(id) }, approval.message || node)),
    facts({
      Asked: [time(approval.created_at), ` by the node ${node}`, !onItsRun && [" in ", run]],
      Data: data.length > 0 && h("div.meta", data),
      Approvers: or.format(approval.approvers),
      Deadline: approval.open && (time(approval.expires_at) || "None"),
    }),
    outcome(visit, approval, refresh));
}
