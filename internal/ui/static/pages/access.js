// What the pages of tokens, grants and clients share.
import { copyButton } from "../actions.js";
import { ask } from "../dialogs.js";
import { h } from "../dom.js";
import { select } from "../forms.js";

/** What each role may do. */
export const roles = {
  viewer: "reads",
  sender: "only sends events and calls flows",
  operator: "reads, sends, and starts, cancels, retries, redrives, pauses and approves",
  author: "does all that an operator does, and changes definitions and secrets",
  owner: "does all that an author does, and manages tokens and grants",
};

/**
 * @param {string} name
 * @param {string} chosen
 * @param {Record<string, unknown>} [props]
 * @returns {HTMLSelectElement}
 */
export const roleSelect = (name, chosen, props) => select(name, Object.keys(roles), chosen, props);

export const roleLegend = () => h("dl.facts.hint", Object.entries(roles).map(([role, may]) => [h("dt", role), h("dd", may)]));

/**
 * Shows a token for the one time that it can be seen. It opens even if the user has gone to another page meanwhile.
 * @param {string} title
 * @param {string} token
 */
export const revealToken = (title, token) => ask({
  title, label: "Done", decline: null, submit: () => true,
  fields: [h("p", "Copy it now. It is not shown again."), h("div.secret", h("code.code", token), copyButton(token))],
});
