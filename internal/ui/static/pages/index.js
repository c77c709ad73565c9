// Every page, by its address. A * stands for a name.
import { approval } from "./approval.js";
import { approvals } from "./approvals.js";
import { audit } from "./audit.js";
import { client } from "./client.js";
import { clients } from "./clients.js";
import { connection } from "./connection.js";
import { connections } from "./connections.js";
import { failures } from "./failures.js";
import { grants } from "./grants.js";
import { operation } from "./operation.js";
import { operations } from "./operations.js";
import { overview } from "./overview.js";
import { pools } from "./pools.js";
import { rule } from "./rule.js";
import { rules } from "./rules.js";
import { run } from "./run.js";
import { runItems } from "./run-items.js";
import { runs } from "./runs.js";
import { secrets } from "./secrets.js";
import { tokens } from "./tokens.js";
import { topic } from "./topic.js";
import { topicEditor } from "./topic-editor.js";
import { topics } from "./topics.js";
import { vars } from "./vars.js";
import { workflow } from "./workflow.js";
import { workflowEditor } from "./workflow-editor.js";
import { workflows } from "./workflows.js";

/** @import { Content, Visit } from "../types.js" */

/** @type {Map<string, (visit: Visit) => Promise<Content>>} */
export const pages = new Map(Object.entries({
  "": overview, audit, failures, pools,
  approvals, "approvals/*": approval, operations, "operations/*": operation,
  rules, "rules/*": rule, "new-rule": rule, runs, "runs/*": run, "runs/*/items": runItems,
  topics, "topics/*": topic, "topics/*/edit": topicEditor, "new-topic": topicEditor,
  workflows, "workflows/*": workflow, "workflows/*/edit": workflowEditor, "new-workflow": workflowEditor,
  connections, "connections/*": connection, "new-connection": connection, secrets, vars,
  tokens, grants, clients, "clients/*": client, "signed-in": overview,
}));
