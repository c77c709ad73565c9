// @ts-nocheck
// Signs in, and shows the page that the address names.
import { endSignIn } from "./account.js";
import { ignoreRepeatedPresses } from "./actions.js";
import { get, whenRefused } from "./api.js";
import { confirmed } from "./dialogs.js";
import { h, show } from "./dom.js";
import { dropAllDrafts, hasUnsavedEdits } from "./drafts.js";
import { sentence } from "./format.js";
import { exact } from "./json.js";
import { arrive, open } from "./navigation.js";
import { pages } from "./pages/index.js";
import { signIn } from "./pages/sign-in.js";
import { card, empty, heading, linkButton, notice, toast } from "./parts.js";
import { keepingPlace } from "./place.js";
import { forgetToken, onSignOutElsewhere, signOutEverywhere, token } from "./session.js";
import { shell } from "./shell.js";
import { sayIfSlow } from "./status.js";

const root = document.getElementById("app");
let leaving = new AbortController();
let shown; // the visit that is on the screen

// A page that could not be loaded is tried again after this long, and one that hangs after ten times as long.
const pause = 2000;

const trouble = (title, text) => [heading({ title }), card(null, empty(sentence(text), "", linkButton("Go to the overview", "#/")))];

const mayPass = (error) => error.status === 0 || error.status === 429 || error.status >= 500;

async function contentOf(visit) {
  const [section, name = "", ...rest] = visit.page.slice(2).split("/");
  const build = pages.get([section, ...(name ? ["*"] : []), ...rest].join("/"));
  if (!build) return trouble("Not found", "There is no such page.");
  try {
    return await build(Object.assign(visit, { name: decodeURIComponent(name) }));
  } catch (error) {
    if (mayPass(error) || error.name === "AbortError") throw error;
    if (error.status === undefined && !(error instanceof URIError)) reportError(error);
    return trouble({ 403: "Not allowed", 404: "Not found" }[error.status] ?? "This page cannot be shown", error.message);
  }
}

async function load(signal) {
  const [, page, search] = /^([^?]*)(.*)$/s.exec(location.hash || "#/");
  const me = await get("v1/me", signal);
  const visit = {
    name: "", query: Object.fromEntries(new URLSearchParams(search)), page, me, signal,
    may: (ability) => me.may.includes(ability), go: (address) => signal.aborted || open(address),
  };
  return [visit, await contentOf(visit)];
}

function draw(visit, content) {
  const same = visit.page === shown?.page, earlier = arrive(visit.page);
  const change = () => show(root, shell(visit, signOut, content));
  if (same) keepingPlace(root, change);
  else change();
  if (earlier !== undefined || !same || visit.query.cursor !== shown.query.cursor) scrollTo(0, earlier ?? 0);
  if (document.activeElement === document.body) root.querySelector("h1").focus({ preventScroll: true });
  shown = visit;
  document.title = `${root.querySelector("h1").textContent} · Pollen`;
}

async function navigate() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  if (!token()) return askForToken();
  root.ariaBusy = "true";
  const again = () => signal.aborted || signingIn || navigate();
  const hanging = setTimeout(again, 10 * pause);
  try {
    const loaded = await sayIfSlow(load(signal), "The service is slow to answer. This page is still loading.");
    if (!signal.aborted) draw(...loaded);
  } catch (error) {
    if (signal.aborted) return;
    shown = undefined;
    show(root, h("main.sign-in", card(null, empty(sentence(error.message), "This page keeps trying, and opens as soon as it can."))));
    setTimeout(again, pause);
  } finally {
    clearTimeout(hanging);
    if (!signal.aborted) root.ariaBusy = null;
  }
}

function askForToken(reason) {
  leaving.abort();
  dispatchEvent(new Event("signed-out"));
  shown = root.ariaBusy = null;
  document.title = "Sign in · Pollen";
  show(root, signIn(reason, navigate));
  root.querySelector("input, button")?.focus();
}

async function signOut() {
  if (hasUnsavedEdits() && !(await confirmed("This tab has a draft that is not saved.", "Discard it and sign out"))) return;
  dropAllDrafts();
  const ending = endSignIn(token());
  signOutEverywhere();
  askForToken();
  await ending.catch(() => toast("You are signed out here, but the service did not hear of it.", "bad"));
}

let signingIn;

/** Covers the page until the user has signed in again. The refused requests go on only if that is as the same client. */
function signInAgain() {
  const reason = "Your sign-in is no longer valid. Sign in again to go on where you were.";
  const dropped = new DOMException("The user has changed.", "AbortError");
  forgetToken();
  if (!shown) return askForToken(reason), Promise.reject(dropped);
  return (signingIn ??= new Promise((resolve, reject) => {
    const opened = new AbortController();
    function end(same) {
      signingIn = undefined;
      opened.abort();
      curtain.remove();
      if (same) resolve();
      else reject(dropped);
    }
    async function onSignedIn() {
      const same = (await get("v1/me")).client === shown.me.client;
      end(same);
      if (!same) await navigate();
    }
    const curtain = h("dialog.curtain", { "aria-label": "Sign in", closedby: "none", onclose: () => curtain.isConnected && curtain.showModal() }, signIn(reason, onSignedIn));
    addEventListener("signed-out", () => end(false), { signal: opened.signal });
    document.body.append(curtain);
    curtain.showModal();
  }));
}

if (exact) {
  ignoreRepeatedPresses();
  whenRefused(signInAgain);
  onSignOutElsewhere((had) => (endSignIn(had).catch(() => {}), askForToken("You have signed out in another tab.")));
  addEventListener("hashchange", navigate);
  addEventListener("reload-page", navigate);
  navigate();
} else {
  show(root, h("main.sign-in", notice("bad", "This browser would round large numbers. Use a current version of Chrome, Firefox or Safari.")));
}
