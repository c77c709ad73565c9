// Every page, by its address. A * stands for a name.

/** @import { Content, Visit } from "../types.js" */

/** @type {Map<string, string>} */
const files = new Map(Object.entries({
  "": "overview", audit: "audit", failures: "failures", pools: "pools",
  approvals: "approvals", "approvals/*": "approval", operations: "operations", "operations/*": "operation",
  rules: "rules", "rules/*": "rule", "new-rule": "rule", runs: "runs", "runs/*": "run", "runs/*/items": "run-items",
  topics: "topics", "topics/*": "topic", "topics/*/edit": "topic-editor", "new-topic": "topic-editor",
  workflows: "workflows", "workflows/*": "workflow", "workflows/*/edit": "workflow-editor", "new-workflow": "workflow-editor",
  connections: "connections", "connections/*": "connection", "new-connection": "connection", secrets: "secrets", vars: "vars",
  tokens: "tokens", grants: "grants", clients: "clients", "clients/*": "client", "signed-in": "overview",
}));

/** @type {(address: string) => ((visit: Visit) => Promise<Content>) | undefined} */
export function pageAt(address) {
  const file = files.get(address);
  return file ? async (visit) => (await import(`./${file}.js`))[file.replace(/-(.)/g, (_, letter) => letter.toUpperCase())](visit) : undefined;
}
