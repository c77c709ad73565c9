// One client, for the admin: its members, its settings and its tokens.
import { hasProvider } from "../account.js";
import { action } from "../actions.js";
import { call, get, path } from "../api.js";
import { ask } from "../dialogs.js";
import { h, show } from "../dom.js";
import { editor } from "../editor.js";
import { field, input } from "../forms.js";
import { ordered } from "../json.js";
import { card, facts, folded, heading, notice, to } from "../parts.js";
import { revealToken, roleLegend, roleSelect } from "./access.js";
import { deleteButton, remarks } from "./definition.js";

/** @import { Json, Visit } from "../types.js" */

/** @typedef {{email: string, dags: string, description: string, members: string[][]}} Settings */

/** @type {(stored: Json) => Settings} */
const settingsOf = ({ email = "", dags = [], description = "", members = {} }) =>
  ({ email, dags: dags.join(", "), description, members: Object.entries(members).map(([who, role]) => [who, role.trim().toLowerCase()]) });

/** @type {(settings: Settings) => string} A line for each setting and each member, so that two people's changes can be merged. */
const textOf = ({ members, ...others }) =>
  [...Object.entries(others).map(([key, text]) => `${key}: ${JSON.stringify(text)}`), ...members.map(([who, role]) => `${role}: ${JSON.stringify(who)}`)].join("\n");

/** @type {(text: string) => Settings} */
function settingsIn(text) {
  const [email, dags, description, ...members] = text.split("\n").map((line) => [JSON.parse(line.slice(line.indexOf(":") + 1)), line.slice(0, line.indexOf(":"))]);
  return { email: email[0], dags: dags[0], description: description[0], members };
}

/** @param {Visit} visit */
export async function client(visit) {
  const id = visit.name, isAdmin = id === "admin";
  const [stored, canSignIn] = await Promise.all([
    get(path`v1/clients/${id}`, visit.signal).catch((error) => (isAdmin && error.status === 404 ? undefined : Promise.reject(error))),
    hasProvider(),
  ]);
  const settings = settingsOf(stored ?? {});
  return [
    heading({
      title: id, parent: ["Clients", "#/clients"], about: isAdmin && "Its members act as the admin, within their roles. They see every client's work.",
      actions: !isAdmin && visit.may("own") && [action("Replace its tokens", () => replaceTokens(visit)), deleteButton(visit, "client", stored)],
    }),
    stored && remarks(stored),
    !canSignIn && notice("plain", "Members can sign in once the service is started with ", h("code", "--oidc-issuer"), "."),
    visit.may("own") ? clientEditor(visit, stored, settings) : card(null, facts({
      Members: settings.members.length ? settings.members.map(([who, role]) => h("div", `${who}, as ${role}`)) : "none",
      Mail: settings.email, DAGs: settings.dags, About: settings.description,
    })),
  ];
}

/** @param {Visit} visit */
const replaceTokens = (visit) => ask({
  title: `Replace the tokens of ${visit.name}?`, label: "Replace all its tokens", danger: true,
  fields: h("p", "Every token of the client stops working at once, and it gets one new one. Its members stay signed in."),
  async submit() {
    revealToken(`The first token of ${visit.name}, an owner`, (await call("POST", path`v1/clients/${visit.name}/token`)).token);
    visit.go(to.client(visit.name)); // the editor must start from the new version
  },
});

/** The rows in which members are edited. */
function memberRows() {
  const rows = h("div.members");
  /** @param {string[]} member */
  function row([who, role]) {
    const element = h("div.member",
      input("member", who, { "aria-label": "Address or group", placeholder: "Address or group" }),
      roleSelect("role", role, { "aria-label": "Role" }),
      h("button.quiet", { type: "button", onclick: () => (element.remove(), add.focus()) }, "Remove"));
    return element;
  }
  const add = h("button", { type: "button", onclick: () => rows.appendChild(row(["", "viewer"])).querySelector("input").focus() }, "Add a member");
  return {
    element: [rows, h("div.actions", add)],
    read: () => [...rows.children].map((member) => [member.querySelector("input").value.trim(), member.querySelector("select").value]).filter(([who]) => who),
    write: (/** @type {string[][]} */ members) => show(rows, members.map(row)),
  };
}

/**
 * @param {Visit} visit
 * @param {Json} stored It is undefined while the admin has never had members.
 * @param {Settings} settings
 */
function clientEditor(visit, stored, settings) {
  const members = memberRows(), email = input("email", ""), dags = input("dags", ""), description = h("textarea.prose", { name: "description", rows: 2 });
  /** @param {Settings} given */
  function fill(given) {
    [email.value, dags.value, description.value] = [given.email, given.dags, given.description];
    members.write(given.members);
  }
  fill(settings);

  /** @param {string} text */
  function request(text) {
    const given = settingsIn(text), patterns = given.dags.split(/[\s,]+/).filter(Boolean);
    const twice = given.members.find(([who], i) => given.members.findIndex(([other]) => other === who) < i);
    if (twice) throw new Error(`${twice[0]} is among the members twice.`);
    return { body: {
      id: visit.name, members: ordered(given.members.map(([who, role]) => [who, role])),
      email: given.email.trim() || undefined, dags: patterns.length ? patterns : undefined, description: given.description || undefined,
    } };
  }

  const fields = [
    card("Members",
      h("p.hint", "Each is a person's email address, or a group at your organization's provider. Write a group that has an @ in its name as ", h("code", "group:NAME"), "."),
      members.element, folded("roles", "What each role may do", roleLegend())),
    visit.name !== "admin" && card("Settings", h("div.fields",
      field("Mail goes to", email, "Where mail about its runs goes."),
      field("Airflow DAGs", dags, "Those that it may use, with commas between; * stands for any text."),
      h("div.whole", field("Description", description)))),
  ];
  return editor({
    visit, kind: "client", stored, fields, request, next: () => to.client(visit.name),
    read: () => textOf({ email: email.value, dags: dags.value, description: description.value, members: members.read() }),
    write: (text) => fill(settingsIn(text)),
    textOf: (current) => textOf(settingsOf(current)),
  });
}
