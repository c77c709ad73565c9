// Asks for a token, or sends a person to their organization's provider.
import { actAs, comeBack, goToProvider, hasProvider, isBackFromProvider, obviousClient } from "../account.js";
import { action, form, submitButton } from "../actions.js";
import { call } from "../api.js";
import { h, show } from "../dom.js";
import { checkbox, field, input } from "../forms.js";
import { card, notice, problem } from "../parts.js";
import { keepToken } from "../session.js";
import { brand } from "../shell.js";

/** @import { Content } from "../types.js" */

/**
 * @param {string | undefined} reason Why the user has to sign in.
 * @param {() => unknown} onSignedIn Is called once the tab has a token.
 */
export function signIn(reason, onSignedIn) {
  const content = card(null);
  if (isBackFromProvider()) finish(content, onSignedIn);
  else show(content, ways(reason && notice("warn", reason), onSignedIn));
  return h("main.sign-in", h("div.brand", brand()), content);
}

/**
 * @param {Content} remark
 * @param {() => unknown} onSignedIn
 */
function ways(remark, onSignedIn) {
  const secret = input("token", "", { type: "password", required: true, autocomplete: "current-password" });
  const lasting = checkbox("lasting", "Stay signed in on this browser", false);
  async function useToken() {
    const bearer = secret.value.trim().replace(/^Bearer\s+/i, "");
    const invalid = new Error("That token is not valid. Check that you copied all of it.");
    if (!/^[ -~]+$/.test(bearer)) throw invalid; // it could not go in a header
    await call("GET", "v1/me", { bearer }).catch((error) => Promise.reject(error.status === 401 && !error.message.includes(" expired ") ? invalid : error));
    keepToken(bearer, lasting.control.checked);
    await onSignedIn();
  }
  const hint = ["An owner of your client can give you one. The admin's first is in ", h("code", "admin.token"), " in the data folder, unless ", h("code", "POLLEN_ADMIN_TOKEN"), " is set."];
  const withToken = submitButton("Sign in"), organization = h("div.stack");

  async function offerProvider() {
    if (!(await hasProvider())) return;
    const button = submitButton("Sign in with your organization");
    // The checkbox moves up, since it counts for both ways.
    show(organization, form(lasting, button, () => goToProvider(lasting.control.checked)), h("p.or", "or with a token"));
    withToken.classList.remove("primary");
    if (!secret.value && document.activeElement === secret) button.focus();
  }
  // The service may be restarting, and someone without a token would otherwise have no way in.
  const keepAsking = () => offerProvider().catch(() => organization.isConnected && setTimeout(keepAsking, 2000));
  keepAsking();
  return [h("h1", "Sign in"), remark, organization, form([field("Token", secret, hint), lasting], withToken, useToken)];
}

/**
 * @param {HTMLElement} content
 * @param {() => unknown} onSignedIn
 */
async function finish(content, onSignedIn) {
  show(content, h("p.muted", "Signing you in…"));
  try {
    const { token, by, clients, lasting } = await comeBack();
    const enter = (/** @type {string} */ client) => (actAs(token, client, lasting), onSignedIn());
    const obvious = obviousClient(clients);
    if (obvious) return void enter(obvious);
    show(content, h("h1", "Choose a client"), h("p.muted.message", `${by} is a member of several. You can switch later, in the menu.`),
      clients.map(({ client, role }) => h("div.actions", action(`${client}, as ${role}`, () => enter(client)))));
  } catch (error) {
    show(content, ways(problem(error), onSignedIn));
  }
  content.querySelector("button")?.focus();
}
