// Signs in, and shows the page that the address names.
import { forgetToken, get, token } from "./api.js";
import { h, show } from "./dom.js";
import { sentence } from "./format.js";
import { exact } from "./json.js";
import { keepingPlace } from "./live.js";
import { audit } from "./pages/audit.js";
import { failures } from "./pages/failures.js";
import { overview } from "./pages/overview.js";
import { pools } from "./pages/pools.js";
import { rule } from "./pages/rule.js";
import { rules } from "./pages/rules.js";
import { run } from "./pages/run.js";
import { runs } from "./pages/runs.js";
import { signIn } from "./pages/sign-in.js";
import { topic } from "./pages/topic.js";
import { topics } from "./pages/topics.js";
import { workflowEditor } from "./pages/workflow-editor.js";
import { workflow } from "./pages/workflow.js";
import { workflows } from "./pages/workflows.js";
import { card, empty, heading, linkButton, notice } from "./parts.js";
import { shell } from "./shell.js";

// By address, with * for a name. A page gets {name, query, page, me, signal} and gives its content.
const pages = new Map(Object.entries({
  "": overview, audit, failures, pools,
  rules, "rules/*": rule, "new-rule": rule,
  runs, "runs/*": run,
  topics, "topics/*": topic,
  workflows, "workflows/*": workflow, "workflows/*/edit": workflowEditor, "new-workflow": workflowEditor,
}));

const root = document.getElementById("app");
let visit = new AbortController();
let shownPage;

const trouble = (title, text) => [heading({ title }), card(null, empty(sentence(text), "", linkButton("Go to the overview", "#/")))];

async function contentOf(page, search, me, signal) {
  const [section, name, ...rest] = page.slice(2).split("/");
  const build = pages.get([section, ...(name ? ["*"] : []), ...rest].join("/"));
  if (!build) return trouble("Not found", "There is no such page.");
  try {
    return await build({ name: name && decodeURIComponent(name), query: Object.fromEntries(new URLSearchParams(search)), page, me, signal });
  } catch (error) {
    if (error.status === undefined && !signal.aborted && !(error instanceof URIError)) reportError(error);
    return trouble({ 403: "Not allowed", 404: "Not found" }[error.status] ?? "This page cannot be shown", error.message);
  }
}

async function navigate() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  if (!token()) return askForToken();
  const [, page, search] = /^([^?]*)(.*)$/s.exec(location.hash || "#/");
  root.ariaBusy = "true";
  let me;
  try {
    me = await get("v1/me", signal);
  } catch (error) {
    if (signal.aborted) return;
    shownPage = root.ariaBusy = null;
    return show(root, h("main.sign-in", card(null, empty(sentence(error.message), "", h("button.primary", { onclick: navigate }, "Try again")))));
  }
  const content = await contentOf(page, search, me, signal);
  if (signal.aborted) return;
  const draw = () => show(root, shell(me, page, () => signOut(), content));
  if (page === shownPage) {
    keepingPlace(root, draw);
  } else {
    draw();
    scrollTo(0, 0);
  }
  if (document.activeElement === document.body) root.querySelector("h1").focus({ preventScroll: true });
  shownPage = page;
  root.ariaBusy = null;
  document.title = `${root.querySelector("h1").textContent} · Pollen`;
}

function askForToken(reason) {
  shownPage = root.ariaBusy = null;
  document.title = "Sign in · Pollen";
  show(root, signIn(reason, navigate));
  root.querySelector("input").focus();
}

function signOut(reason) {
  visit.abort();
  forgetToken();
  askForToken(reason);
}

if (exact) {
  addEventListener("hashchange", navigate);
  addEventListener("reload-page", navigate);
  addEventListener("token-refused", () => signOut("Your token is no longer valid. Sign in again."));
  navigate();
} else {
  show(root, h("main.sign-in", notice("bad", "This browser would round large numbers. Use a current version of Chrome, Firefox or Safari.")));
}
