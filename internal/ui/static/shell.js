// What surrounds every page: the menu, and who is signed in.
import { h, svg } from "./dom.js";

// Label, address and the path of an icon on a grid of 20.
const sections = [
  ["Overview", "", "M3 16.5h14M5.5 13.5v-4M10 13.5v-9M14.5 13.5v-6"],
  ["Topics", "topics", "M3 5.5h14M3 10h10M3 14.5h14M15 8l2 2-2 2"],
  ["Rules", "rules", "M3 4h14l-5.5 6.5v5l-3 1.5v-6.5z"],
  ["Workflows", "workflows", "M2.5 7.5h5v5h-5zM12.5 2.5h5v5h-5zM12.5 12.5h5v5h-5zM7.5 10h2.5M12.5 5h-2.5v10h2.5"],
  ["Runs", "runs", "M6 4l10 6-10 6z"],
  ["Audit trail", "audit", "M9 14.5a5.5 5.5 0 1 1 0-11a5.5 5.5 0 0 1 0 11zM13 13l4 4"],
  ["Failures", "failures", "M10 3l7.5 13.5h-15zM10 8.5v3.5M10 14.2v.1"],
  ["Pools", "pools", "M3 3h5.5v5.5h-5.5zM11.5 3h5.5v5.5h-5.5zM3 11.5h5.5v5.5h-5.5zM11.5 11.5h5.5v5.5h-5.5z"],
];

export const brand = () => [h("img", { src: "ui/icon.svg", alt: "", width: 24, height: 24 }), "Pollen"];

export function shell(me, page, signOut, content) {
  const current = page.split("/")[1]?.replace(/^new-(.*)/, "$1s");
  const item = ([label, address, icon]) => h("a", { href: `#/${address}`, "aria-current": address === current && "page" },
    svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: icon })), label);
  const main = h("main.stack", content);
  return h("div.shell",
    h("button.skip", { onclick: () => main.querySelector("h1").focus() }, "Skip the menu"),
    h("aside",
      h("div.brand", brand()),
      h("nav", { "aria-label": "Sections", "data-key": "menu" }, sections.filter(([, address]) => me.admin || address !== "pools").map(item)),
      h("div.account", h("span", { title: `Pollen ${me.version}` }, me.client), h("button.quiet", { onclick: signOut }, "Sign out"))),
    main);
}
