// @ts-nocheck
import { form, submitButton } from "../actions.js";
import { call, get, path } from "../api.js";
import { codeArea } from "../code-area.js";
import { field } from "../forms.js";
import { card, heading, linkButton, to, toast } from "../parts.js";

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

export async function workflowEditor({ name, signal }) {
  const stored = name && (await get(path`v1/workflows/${name}`, signal));
  const text = codeArea("definition", stored?.definition ?? example, { required: true });
  const definition = field("Definition", text, "YAML. A node's body is JavaScript, and sees the parameters and the nodes that it depends on.");
  async function submit() {
    definition.complain();
    // With its files, the text has to go in an envelope.
    const request = Object.keys(stored?.files ?? {}).length
      ? { body: { definition: text.area.value, files: stored.files } }
      : { body: text.area.value, type: "application/yaml" };
    try {
      const saved = await (stored ? call("PUT", path`v1/workflows/${name}`, request) : call("POST", "v1/workflows", request));
      toast(`Saved version ${saved.version} of ${saved.name}.`);
      location.hash = to.workflow(saved.name);
    } catch (error) {
      if (!error.mistakes?.length) throw error;
      text.point(error.mistakes.find(({ file }) => !Object.hasOwn(stored?.files ?? {}, file)));
      definition.complain(error.mistakes.map(({ file, line, message }) => (line ? `${file ? `${file}, line` : "Line"} ${line}: ${message}` : message)).join("\n"));
    }
  }
  return [
    heading({ parent: ["Workflows", "#/workflows"], title: stored ? `Edit ${name}` : "New workflow", about: "Saving makes a version. Runs stay on the version that they started with." }),
    card(null, form(definition, [submitButton("Save"), linkButton("Cancel", stored ? to.workflow(name) : "#/workflows")], submit)),
  ];
}
