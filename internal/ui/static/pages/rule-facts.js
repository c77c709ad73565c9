// What the pages of rules read from a rule's keys, each of which may be written short or in full.
import { isMap } from "../json.js";
import { badge } from "../parts.js";

/** @import { Key } from "../described.js" */
/** @import { Json } from "../types.js" */

/** @type {(rule: Json) => Json} */
export const runOf = ({ run }) => (isMap(run) ? run : { workflow: run ?? undefined });

/** @type {(rule: Json) => string[]} */
export function topicsOf({ topic, join }) {
  const ofParts = Object.values(join?.parts ?? {}).map((part) => part?.topic ?? topic);
  return [...new Set([topic, ...ofParts].filter((name) => name && (!ofParts.length || ofParts.includes(name))).map(String))];
}

/** @type {(rule: Json, keys: Key[]) => Key | undefined} */
export const gateOf = (rule, keys) => keys.find(({ key, table }) => table === "gate" && rule[key]);

/** @type {Record<string, string>} */
export const states = { enabled: "enabled", paused: "paused", disabled: "disabled", broken: "broken", aside: "set aside" };

/** @type {(rule: Json) => HTMLElement} */
export const stateBadge = ({ state }) => badge(states[state]);

/** @type {(text: string) => string} The service starts a stored definition's mistake with its file and position, which is for editors. */
export const withoutPlaces = (text) => text.replace(/^.*?:\d+:\d+: /gm, "");
