// A topic's webhook: where senders post, and why they were refused.
import { copyButton } from "../actions.js";
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { plural, time } from "../format.js";
import { live } from "../live.js";
import { card, facts } from "../parts.js";

/** @import { Content, Json, Visit } from "../types.js" */

/** @type {Record<string, string>} */
const senders = {
  github: "GitHub's signature", stripe: "Stripe's signature", slack: "Slack's signature", shopify: "Shopify's signature",
  standard: "A Standard Webhooks signature", hmac: "An HMAC of the body", token: "The secret itself, as a token",
};

/** @type {Record<string, [string, string]>} What each reason is called, and its likely cause. */
const reasons = {
  missing_signature: ["No signature", "The sender has no secret set, or is of another kind."],
  malformed_signature: ["Unreadable signature", "The prefix, algorithm or encoding is not the sender's."],
  wrong_signature: ["Wrong signature", "The secrets differ, or a proxy has changed the body."],
  stale_timestamp: ["Old timestamp", "A clock is wrong, or the request is a copy."],
  missing_secret: ["Secret not set", "Add it under Settings."],
  invalid_event: ["Not an event", "The sender was told what is wrong with the body."],
  too_large: ["Too large", "The body is over the limit."],
  too_slow: ["Too slow", "The body did not arrive in time."],
  busy: ["Service busy", "The sender was asked to try again later."],
  unavailable: ["Service unavailable", "The store or Kafka was away."],
};

/** @type {(refusal: Json) => Content} */
function refusalLine({ reason, count, latest }) {
  const [title, cause] = reasons[reason] ?? [reason, ""];
  return h("div", h("p", h("strong", title), `: ${plural(count, "request")}, last at `, time(latest)), h("p.hint", cause));
}

/** @type {(visit: Visit, stored: Json) => Promise<Content>} */
export async function webhookCard({ name, signal }, { webhook }) {
  const address = new URL(path`hooks/${name}`, location.href).href;
  const refusals = await live(signal, (bound) => get(path`v1/topics/${name}/refusals`, bound), ({ items }) => (items.length
    ? [h("h3", "Refused since this instance started"), items.map(refusalLine)]
    : h("p.muted", "This instance has refused no request since it started.")), { every: 3000 });
  return card(["Webhook", copyButton(address, "Copy the address")],
    facts({
      Address: [h("code", address), h("p.hint", "A sender on the internet needs the same path on the service's public address.")],
      Checks: senders[String(webhook.verify).toLowerCase()],
      Secret: h("a", { href: "#/secrets" }, [webhook.secret].flat().join(", ")),
    }),
    refusals);
}
