// @ts-nocheck
// What surrounds every page: the menu, and who is signed in.
import { clientSwitch } from "./account.js";
import { h, svg } from "./dom.js";
import { followPending, pendingCounts } from "./pending.js";

// Label, address and the path of an icon on a grid of 20. The daily work comes first, and then what is defined.
const sections = [
  ["Overview", "", "M3 16.5h14M5.5 13.5v-4M10 13.5v-9M14.5 13.5v-6"],
  ["Runs", "runs", "M6 4l10 6-10 6z"],
  ["Failures", "failures", "M10 3l7.5 13.5h-15zM10 8.5v3.5M10 14.2v.1"],
  ["Approvals", "approvals", "M10 17a7 7 0 1 1 0-14a7 7 0 0 1 0 14zM7 10.2l2.2 2.2 3.8-4.4"],
  ["Operations", "operations", "M16 8a6.2 6.2 0 0 0-11.5-1M4 12a6.2 6.2 0 0 0 11.5 1M16 4v4h-4M4 16v-4h4"],
  ["Audit trail", "audit", "M9 14.5a5.5 5.5 0 1 1 0-11a5.5 5.5 0 0 1 0 11zM13 13l4 4"],
  ["Topics", "topics", "M3 5.5h14M3 10h10M3 14.5h14M15 8l2 2-2 2"],
  ["Rules", "rules", "M3 4h14l-5.5 6.5v5l-3 1.5v-6.5z"],
  ["Workflows", "workflows", "M2.5 7.5h5v5h-5zM12.5 2.5h5v5h-5zM12.5 12.5h5v5h-5zM7.5 10h2.5M12.5 5h-2.5v10h2.5"],
  ["Pools", "pools", "M3 3h5.5v5.5h-5.5zM11.5 3h5.5v5.5h-5.5zM3 11.5h5.5v5.5h-5.5zM11.5 11.5h5.5v5.5h-5.5z"],
  ["Settings", "connections", "M3 6h7M14 6h3M3 14h3M10 14h7M12 8a2 2 0 1 1 0-4a2 2 0 0 1 0 4zM8 16a2 2 0 1 1 0-4a2 2 0 0 1 0 4z"],
];

const settingsOf = ({ me, may }) => [
  ["Connections", "connections"], ["Secrets", "secrets"], ["Vars", "vars"],
  may("own") && ["Tokens", "tokens"], may("own") && ["Grants", "grants"], me.admin && ["Clients", "clients"],
].filter(Boolean);

export const brand = () => [h("img", { src: "ui/icon.svg", alt: "", width: 24, height: 24 }), "Pollen"];

export function shell(visit, signOut, content) {
  const { me, page } = visit, settings = settingsOf(visit);
  const section = page.split("/")[1]?.replace(/^new-(.*)/, "$1s"), isSetting = settings.some(([, address]) => address === section);
  const item = ([label, address, icon]) =>
    h("a", { href: `#/${address}`, class: ["Topics", "Settings"].includes(label) && "apart", "aria-current": (isSetting ? label === "Settings" : address === section) && "page" },
      svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: icon })), label, pendingCounts[address]);
  const tabs = isSetting && page === `#/${section}` && h("nav.segments", { "aria-label": "Settings" },
    settings.map(([label, address]) => h("a", { href: `#/${address}`, "aria-current": address === section && "page" }, label)));
  const main = h("main.stack", tabs, content);
  followPending(visit);
  return h("div.shell",
    h("button.skip", { onclick: () => main.querySelector("h1").focus() }, "Skip the menu"),
    h("aside",
      h("div.brand", brand()),
      h("nav", { "aria-label": "Sections", "data-key": "menu" }, sections.map(item)),
      h("div.account",
        h("div", { title: `Pollen ${me.version}` }, clientSwitch(visit) ?? h("span.clipped", me.client), me.by && h("span.clipped.hint", { title: `${me.by}, ${me.role}` }, `${me.by}, ${me.role}`)),
        h("button.quiet", { onclick: signOut }, "Sign out"))),
    main);
}
