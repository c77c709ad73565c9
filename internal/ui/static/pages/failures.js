// @ts-nocheck
import { action } from "../actions.js";
import { call, path, post } from "../api.js";
import { confirmed } from "../dialogs.js";
import { h } from "../dom.js";
import { sentence, time } from "../format.js";
import { jsonView } from "../json.js";
import { liveList } from "../lists.js";
import { badge, card, empty, folded, heading, link, linkButton, source, toast } from "../parts.js";

const titles = {
  run: (f) => ["A run of ", link("workflow", f.workflow), " failed", f.node && ` in the node ${f.node}`],
  undo: (f) => ["A run of ", link("workflow", f.workflow), " could not be undone", f.node && ` in the node ${f.node}`],
  match: (f) => ["The rule ", link("rule", f.rule), " matched, but could not act"],
  record: (f) => ["A record on ", link("topic", f.topic), " could not be read"],
  wait: () => "An event could not be offered to a waiting run",
  notice: () => "A mail or webhook could not be delivered",
  aside: (f) => (f.rule ? ["The rule ", link("rule", f.rule), " was set aside"] : "A wait was set aside"),
  loss: (f) => ["Records on ", link("topic", f.topic), " were deleted before they were decided"],
};

export async function failures(visit) {
  const none = card(null, empty("Nothing has failed", "Work that goes wrong for good, after its retries, waits here. Mend the cause, then redrive it.",
    linkButton("See runs that are retrying", "#/runs?status=retrying")));
  return [
    heading({ title: "Failures", about: "Work that went finally wrong. Redriving tries it again and takes it off this list." }),
    await liveList(visit, "v1/failures", {}, (items, refresh) => (items.length ? items.map((failure) => failureCard(failure, refresh)) : none)),
  ];
}

function failureCard(failure, refresh) {
  const { id, kind, event, data, data_base64: bytes } = failure;
  const address = path`v1/failures/${id}`;
  const finish = async (message) => (toast(message), await refresh(), document.querySelector("h1").focus({ preventScroll: true }));
  const redrive = () => post(`${address}/redrive`).then(() => finish("Redriven. If it fails again, it comes back here."));
  const dismiss = async () => {
    if (await confirmed("Take this failure off the list without trying it again?", "Dismiss it")) await call("DELETE", address).then(() => finish("Dismissed."));
  };
  const part = (label, element) => element && h("span", h("span.muted", `${label} `), element);
  return h("article.card.failure",
    h("header",
      h("h2", titles[kind]?.(failure) ?? kind, " ", badge(failure.code, "bad")),
      h("div.actions", action("Redrive", redrive, { kind: "primary", key: `redrive ${id}` }), action("Dismiss", dismiss, { key: `dismiss ${id}` }))),
    h("p.message", sentence(failure.message)),
    h("p.meta", time(failure.time), part("run", link("run", failure.run_id)), kind !== "match" && part("rule", link("rule", failure.rule)), part("message", link("message", failure.message_id))),
    event && folded(`event ${id}`, "The event", jsonView(event, `text ${id}`)),
    bytes && folded(`record ${id}`, data ? "The record" : "The record, in Base64", source(data ?? bytes)));
}
