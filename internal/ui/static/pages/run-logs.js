// What a run's scripts have printed.
import { h } from "../dom.js";
import { clock } from "../format.js";
import { card } from "../parts.js";
import { stepText } from "./run-nodes.js";

/** @import { Content, Json } from "../types.js" */

/** @type {(line: Json) => Content} */
const lineOf = ({ at, step, attempt, text }) => [h("span.key", `${clock(new Date(at))} ${stepText(step)}${attempt > 1 ? `, attempt ${attempt}` : ""}  `), `${text}\n`];

/** @type {(logs: Json) => Content} A run that has printed nothing has no card. */
export const logCard = ({ lines, lines_dropped: dropped }) => lines.length > 0 && card("Logs",
  h("pre.code", { tabindex: 0, "data-key": "logs" }, lines.map(lineOf)),
  dropped && h("p.hint", "The scripts printed more than a run keeps. The service's own log has the rest."));
