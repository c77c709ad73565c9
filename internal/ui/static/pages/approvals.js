// The inbox of the approvals that runs are waiting for.
import { liveList } from "../lists.js";
import { card, empty, heading } from "../parts.js";
import { approvalCard } from "./approval-card.js";

/** @import { Content, Visit } from "../types.js" */

/** @type {(visit: Visit) => Promise<Content>} */
export async function approvals(visit) {
  const none = empty("Nothing waits for an answer", "When a run comes to an approval node, its question shows here until someone answers it.");
  return [
    heading({ title: "Approvals", about: "What runs are waiting for someone to decide, newest first." }),
    await liveList(visit, "v1/approvals", {}, (items, refresh) => (items.length ? items.map((item) => approvalCard(visit, item, refresh)) : card(null, none)), { limit: 20 }),
  ];
}
