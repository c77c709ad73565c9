import { get, path, post } from "../api.js";
import { codeArea, showMistakes } from "../code-area.js";
import { h } from "../dom.js";
import { editor } from "../editor.js";
import { field, input } from "../forms.js";
import { ordered } from "../json.js";
import { acceptUnknown } from "../names.js";
import { card, heading, linkButton, to } from "../parts.js";
import { joinFiles, splitFiles } from "../versions.js";

/** @import { CodeArea } from "../code-area.js" */
/** @import { Content, Json, Mistake, Visit } from "../types.js" */

const example = `name: greet
params:
  name: {type: string, default: world}
nodes:
  greeting:
    body: "'Hello, ' + name"
  letter:
    body: "({text: greeting, length: greeting.length})"
    depends: [greeting]
`;

/** The scripts, mappings and queries that go with a workflow. */
function fileFields() {
  /** @type {{name: HTMLInputElement, code: CodeArea}[]} */
  let rows = [];
  const list = h("div.stack");
  let made = 0;

  /** @type {(name: string, text: string) => HTMLInputElement} */
  function add(name, text) {
    const row = { name: input(`file ${++made} path`, name, { required: true, class: "mono", placeholder: "lib/price.js" }), code: codeArea(`file ${made}`, text, { numbered: true }) };
    const remove = () => ((rows = rows.filter((other) => other !== row)), element.remove());
    const element = h("div.stack.workflow-file",
      h("div.actions", field("File", row.name), h("button", { type: "button", onclick: remove }, "Remove the file")), field("Its text", row.code));
    rows.push(row);
    list.append(element);
    return row.name;
  }

  return {
    element: [list, h("div.actions", h("button", { type: "button", onclick: () => add("", "").focus() }, "Add a file"),
      h("span.hint", "A node reads one with ", h("code", 'body: "@_/lib/price.js"'), "."))],
    /** @returns {[string, string][]} */
    read: () => rows.map(({ name, code }) => [name.value.trim(), code.area.value]),
    /** @param {[string, string][]} files */
    write(files) {
      [rows, made] = [[], 0];
      list.replaceChildren();
      for (const [name, text] of files) add(name, text);
    },
    /** @param {string | undefined} file */
    codeOf: (file) => rows.find(({ name }) => name.value.trim() === file)?.code,
  };
}

/** @param {Visit} visit */
export async function workflowEditor(visit) {
  const { name, signal } = visit;
  const stored = name ? await get(path`v1/workflows/${name}`, signal) : undefined;
  const definition = codeArea("definition", stored?.definition ?? example, { required: true, numbered: true }), files = fileFields();
  files.write(Object.entries(stored?.files ?? {}));

  /** @param {string} joined */
  function write(joined) {
    const parts = splitFiles(joined);
    definition.setText(parts.text);
    files.write(parts.files);
  }

  /**
   * Saving registers a topic that the admin's workflow waits on, so a slip in its name would go unnoticed. Other mistakes are for the save to report.
   * @type {(text: string, sent: Json) => Promise<boolean>}
   */
  async function topicsAreMeant(text, sent) {
    if (!visit.me.admin || !text.includes("topic")) return true;
    const plan = await post("v1/deployments/plan", { definitions: [{ kind: "workflow", name, text, files: sent }] })
      .catch((error) => (error.status === 422 ? undefined : Promise.reject(error)));
    return acceptUnknown("topic", plan?.steps[0].new_topics ?? [], visit.me.topics.map((topic) => topic.name), "Add the topic and save");
  }

  async function request() {
    const text = definition.area.value, all = files.read(), sent = ordered(all);
    const twice = all.find(([file], i) => all.findIndex(([other]) => other === file) < i);
    if (twice) throw new Error(`Two files are named ${twice[0]}.`);
    return (await topicsAreMeant(text, sent)) ? { body: { definition: text, files: sent } } : undefined;
  }

  /** @type {(mistakes: Mistake[]) => Content} The definition's come last, so that the page ends up scrolled to the first of them. */
  function pointAt(mistakes) {
    const groups = [...Map.groupBy(mistakes, ({ file }) => files.codeOf(file) ?? definition)].sort(([a], [b]) => Number(a === definition) - Number(b === definition));
    return groups.map(([code, own]) => [code !== definition && h("p.hint", `In ${own[0].file}:`), showMistakes(code, own)]).reverse();
  }

  const back = stored ? to.workflow(name) : "#/workflows";
  return [
    heading({
      parent: stored ? [name, back] : ["Workflows", back], title: stored ? `Edit ${name}` : "New workflow",
      about: ["Saving makes a version. Runs stay on the version that they started with.", stored?.project && ` The next apply of the project ${stored.project} replaces what you save here.`],
    }),
    card(null, editor({
      visit, kind: "workflow", stored, write, request, showMistakes: pointAt,
      fields: [field("Definition", definition, "YAML. A node's body is JavaScript, and sees the parameters and the nodes that it depends on."), files.element],
      read: () => joinFiles(definition.area.value, files.read()),
      textOf: (saved) => joinFiles(saved.definition, Object.entries(saved.files)),
      next: (saved) => to.workflow(saved.name),
      buttons: linkButton("Cancel", back),
    })),
  ];
}
