// The filters of lists and of bulk work, in users' words.
import { timeText } from "./format.js";

/** What each kind of failure is a failure of. */
export const failureKinds = {
  run: "Runs", undo: "Undoing", match: "Rules that could not act", record: "Unreadable records",
  wait: "Waits", notice: "Mails and webhooks", aside: "Rules or waits set aside", loss: "Lost records",
};

/** @type {(values: Record<string, unknown>) => Record<string, any>} */
export const withoutBlanks = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => String(value ?? "").trim()));

/** @type {(text: string) => string} A time, or a duration before now. */
const moment = (text) => (/^\d{4}-\d\d-\d\dT/.test(text) ? timeText(text) : /^\d{4}-/.test(text) ? text : `${text} ago`);

/** @type {Record<string, (value: string) => string>} */
const phrases = {
  workflow: (name) => `of the workflow ${name}`,
  node: (name) => `in the node ${name}`,
  rule: (name) => `from the rule ${name}`,
  topic: (name) => `on the topic ${name}`,
  status: (status) => `with the status ${status}`,
  kind: (kind) => `of the kind ${kind}`,
  code: (code) => `with the code ${code}`,
  q: (text) => `found by “${text}”`,
  parent: (id) => `called by the run ${id}`,
  since: (text) => `since ${moment(text)}`,
  until: (text) => `before ${moment(text)}`,
};

/**
 * Says what a filter selects, as in "Runs of the workflow ship, since 24h ago".
 * @param {Record<string, any>} filter
 * @param {string} noun
 */
export function filterInWords(filter, noun) {
  if (filter.ids) return `The ${noun}s that were selected one by one`;
  // A group's filter names all that its failures share, of which the kind and a rule's topic say nothing new.
  const implied = filter.group ? ["kind", filter.rule && "topic"] : [];
  const terms = Object.keys(phrases).filter((key) => filter[key] && !implied.includes(key)).map((key) => phrases[key](filter[key]));
  if (!terms.length) return filter.group ? "Failures that have one cause" : `All ${noun}s`;
  return `${noun[0].toUpperCase()}${noun.slice(1)}s ${terms.join(", ")}`;
}
