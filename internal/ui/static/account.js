// A person's sign-in through their organization: going to the provider, coming back, switching clients and signing out.
import { call } from "./api.js";
import { leaveAndReturn } from "./drafts.js";
import { select } from "./forms.js";
import { forgetToken, keepToken, token } from "./session.js";

/** @import { Visit } from "./types.js" */

/** @typedef {{client: string, role: string}} Membership */
/** @typedef {{token: string, by: string, clients: Membership[], lasting: boolean}} Welcome */

const attemptKey = "pollen-sign-in", clientKey = "pollen-client";

/** Where the service sends the browser on to, when the provider has sent it back. */
const returnPage = "#/signed-in?";

/** These routes need no token, so a refusal of theirs must not ask for one. */
const asStranger = { bearer: "" };

/** @returns {Promise<boolean>} */
export const hasProvider = async () => (await call("GET", "v1/sign-in", asStranger)).organization;

/** @param {boolean} lasting Whether tabs that are opened later are signed in too. */
export async function goToProvider(lasting) {
  const { url, ticket } = await call("POST", "v1/sign-in/start", { ...asStranger, body: { url: location.origin + location.pathname } });
  sessionStorage.setItem(attemptKey, JSON.stringify({ ticket, lasting, page: location.hash }));
  forgetToken(); // or the tab could come back with the token of another
  leaveAndReturn(url);
}

export const isBackFromProvider = () => location.hash.startsWith(returnPage);

/**
 * Finishes the sign-in that this tab began, and puts back the address that it left.
 * @returns {Promise<Welcome>}
 */
export async function comeBack() {
  const answer = new URLSearchParams(location.hash.slice(returnPage.length));
  const attempt = JSON.parse(sessionStorage.getItem(attemptKey) ?? "null");
  sessionStorage.removeItem(attemptKey);
  history.replaceState(null, "", attempt?.page || "#/");
  if (!attempt) throw new Error("That sign-in was not begun in this tab. Sign in again.");
  if (answer.has("error")) throw new Error(`Your organization did not sign you in: ${answer.get("error_description") ?? answer.get("error")}`);
  const body = { ticket: attempt.ticket, state: answer.get("state") ?? "", code: answer.get("code") ?? "" };
  return { ...(await call("POST", "v1/sign-in/finish", { ...asStranger, body })), lasting: attempt.lasting };
}

/**
 * The client that needs no question: the only one, or the one that this tab acted as, whose drafts it may hold.
 * @param {Membership[]} clients
 */
export const obviousClient = (clients) => (clients.length === 1 ? clients[0] : clients.find(({ client }) => client === sessionStorage.getItem(clientKey)))?.client;

/**
 * Has this tab act as one of a person's clients, whose id ends their token.
 * @param {string} personsToken
 * @param {string} client
 * @param {boolean} lasting
 */
export function actAs(personsToken, client, lasting) {
  keepToken(`${personsToken.split(".")[0]}.${client}`, lasting);
  sessionStorage.setItem(clientKey, client);
}

/**
 * A list with which a member of several clients switches this tab to another. It is undefined for anyone else.
 * @param {Visit} visit
 */
export function clientSwitch(visit) {
  const { client, clients = [] } = /** @type {{client: string, clients?: Membership[]}} */ (visit.me);
  if (clients.length < 2) return undefined;
  sessionStorage.setItem(clientKey, client); // the tab may have got its token from another
  const list = select("acting-as", clients.map((membership) => membership.client), client, { "aria-label": "Client", class: "client-switch" });
  list.addEventListener("change", () => {
    actAs(token() ?? "", list.value, false);
    // Loading afresh leaves no filter or list of the other client's behind, and its drafts are kept for it.
    leaveAndReturn(location.pathname);
  });
  return list;
}

/**
 * Ends a person's sign-in at the service, so that no copy of it works. It does nothing to a token that was typed in.
 * @param {string | null} bearer
 */
export async function endSignIn(bearer) {
  sessionStorage.removeItem(clientKey);
  if (bearer?.startsWith("pollen_person_")) await call("DELETE", "v1/sign-in", { bearer });
}
