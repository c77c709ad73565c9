// The form that calls a workflow, or starts a run of it.
import { form, submitButton } from "../actions.js";
import { path, post, withQuery } from "../api.js";
import { h } from "../dom.js";
import { keepFields } from "../drafts.js";
import { field, input, select } from "../forms.js";
import { jsonView, ordered, parse } from "../json.js";
import { to } from "../parts.js";

/** @import { Json, Visit } from "../types.js" */

/**
 * @param {string} name
 * @param {Json} about
 * @returns {{name: string, element: HTMLElement, read: () => Json}} read gives undefined to leave the parameter out.
 */
function paramField(name, { type, required, default: fallback, description }) {
  const placeholder = required ? null : type === "string" && fallback !== null ? fallback : JSON.stringify(fallback);
  const control = type === "bool"
    ? select(name, [...(required ? [] : [["", `${fallback} (default)`]]), "true", "false"])
    : input(name, "", { placeholder, required: required && type !== "string", class: type !== "string" && "mono" });
  const element = field([name, h("span.muted", ` ${type}${required ? "" : ", optional"}`)], control, description);
  element.classList.toggle("whole", type === "list" || type === "map");
  function read() {
    if (control.value === "" && !required) return undefined;
    if (type === "string") return control.value;
    try {
      return parse(control.value);
    } catch (error) {
      if (type === "list" || type === "map") throw new Error(`${name} must be a ${type}, written as JSON: ${error.message}`, { cause: error });
      return control.value; // the service says if text will not do
    }
  }
  return { name, element, read };
}

/**
 * @param {Visit} visit
 * @param {Json} stored
 * @param {Json} shape
 */
export function tryForm(visit, stored, shape) {
  const address = path`v1/workflows/${stored.name}`, isFlow = shape.nodes.length > 0;
  const fields = Object.entries(stored.params ?? {}).map(([name, about]) => paramField(name, about));
  const conf = !isFlow && !fields.length && paramField("conf", { type: "map", default: {} });
  const target = select("target node", shape.nodes.map((/** @type {Json} */ { name }) => name), shape.target);

  /** @type {(pressed: string, id: string) => Promise<HTMLElement | undefined>} */
  async function submit(pressed, id) {
    const params = conf ? conf.read() : ordered(fields.map(({ name, read }) => [name, read()]));
    const node = target.value === shape.target ? "" : target.value;
    if (pressed === "Call") return jsonView(await post(withQuery(`${address}/call`, { node }), params, visit.signal));
    // If the id is taken, an earlier try has started the run and its answer was lost.
    await post(`${address}/runs`, { id, node, params }).catch((error) => (error.status === 409 && error.message.includes(`"${id}" is taken`)) || Promise.reject(error));
    visit.go(to.run(id));
  }
  return keepFields(visit, `try ${stored.name}`, form(
    h("div.fields", (conf ? [conf] : fields).map(({ element }) => element), shape.nodes.length > 1 && field("Target node", target)),
    [submitButton("Start a run"), isFlow && [submitButton("Call", false), h("span.hint", "A call gives the result and keeps no record.")]],
    submit));
}
