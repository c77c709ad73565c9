// @ts-nocheck
// What the pages of workflows, rules and topics share.
import { action } from "../actions.js";
import { call, nameOf, path } from "../api.js";
import { confirmed } from "../dialogs.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { notice, toast } from "../parts.js";

/**
 * Deletes a definition as the page shows it, after asking.
 * @param {import("../types.js").Visit} visit
 * @param {string} kind
 * @param {any} stored
 * @param {{route?: string, after?: () => unknown}} [options] By default it then opens the list of that kind.
 */
export function deleteButton(visit, kind, stored, { route = `v1/${kind}s`, after = () => visit.go(`#/${kind}s`) } = {}) {
  const name = nameOf(stored);
  return visit.may("author") && action("Delete", async () => {
    if (!(await confirmed(`Delete the ${kind} ${name}?`, `Delete the ${kind}`))) return;
    await call("DELETE", route + path`/${name}`, { etag: stored.etag }).catch((error) =>
      Promise.reject(error.status === 412 ? new Error(`Not deleted: someone has changed or deleted the ${kind} ${name} since this page was opened.`) : error));
    toast(`Deleted the ${kind} ${name}.`);
    await after();
  }, { key: `delete ${kind} ${name}` });
}

/** What is wrong with a stored definition. */
export const remarks = ({ error, aside, stalled, warnings = [] }) => [
  error && notice("bad", aside ? sentence(error) : `It no longer compiles: ${error}`),
  stalled && notice("bad", `It is stalled: ${stalled.reason}`),
  warnings.map((warning) => notice("warn", sentence(warning))),
];

export const origin = ({ version, file, project }) =>
  [`Version ${version}`, file ? [", from the project file ", h("code", file)] : project && [", applied from the project ", h("code", project)]];
