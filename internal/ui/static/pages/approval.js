// One approval, also once it has been answered.
import { get, path } from "../api.js";
import { live } from "../live.js";
import { heading } from "../parts.js";
import { approvalCard } from "./approval-card.js";

/** @import { Content, Visit } from "../types.js" */

/** @type {(visit: Visit) => Promise<Content>} */
export const approval = (visit) => live(visit.signal, (signal) => get(path`v1/approvals/${visit.name}`, signal), (asked, refresh) => [
  heading({ parent: ["Approvals", "#/approvals"], title: `Approval for ${asked.workflow}` }),
  approvalCard(visit, asked, refresh),
], { isFinal: ({ open }) => !open });
