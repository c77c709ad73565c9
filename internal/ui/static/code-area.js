// A text area for code, with line numbers and marks under its mistakes.
import { h, show } from "./dom.js";
import { sentence } from "./format.js";

/** @import { Content, Mistake } from "./types.js" */

/**
 * @typedef {object} CodeAreaParts
 * @property {HTMLTextAreaElement} area
 * @property {(mistakes?: Mistake | Mistake[]) => void} point Underlines each mistake, until the text is edited.
 * @property {(mistake: Mistake) => void} reveal Scrolls to a mistake, and puts the caret there.
 * @property {(text: string) => void} setText
 */

/** @typedef {HTMLElement & CodeAreaParts} CodeArea */

/**
 * @param {string} line
 * @param {number[]} columns They count characters from 1.
 * @returns {Content[]}
 */
function marked(line, columns) {
  const characters = [...line], parts = [];
  let done = 0;
  for (const start of columns.map((column) => Math.min(column - 1, characters.length)).sort((a, b) => a - b)) {
    if (start < done) continue;
    const word = /^(\S+|\s?)/.exec(characters.slice(start).join(""))?.[0] || " ";
    parts.push(characters.slice(done, start).join(""), h("mark", word));
    done = start + [...word].length;
  }
  return [...parts, characters.slice(done).join("")];
}

/**
 * @param {string} name
 * @param {string} text
 * @param {{numbered?: boolean} & Record<string, unknown>} [props] All but numbered are the text area's attributes.
 * @returns {CodeArea}
 */
export function codeArea(name, text, { numbered = false, ...props } = {}) {
  // The area lies over an invisible copy of its text, which gives it its height and carries the numbers and marks.
  const copy = h("pre", { "aria-hidden": "true" });
  /** @type {HTMLTextAreaElement} */
  const area = h("textarea", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...props, oninput: () => point() }, text);

  /** @type {CodeAreaParts["point"]} */
  function point(mistakes = []) {
    const byLine = Map.groupBy([mistakes].flat(), ({ line }) => line);
    show(copy, area.value.split("\n").map((line, i) => {
      const columns = byLine.get(i + 1)?.map(({ column }) => column || 1);
      return h("span", { class: columns && "faulty" }, columns ? marked(line, columns) : line || " ");
    }));
  }

  /** @type {CodeAreaParts["reveal"]} */
  function reveal({ line = 1, column = 1 }) {
    const lines = area.value.split("\n"), row = Math.min(line, lines.length) - 1;
    const offset = [...lines.slice(0, row), [...lines[row]].slice(0, column - 1).join("")].join("\n").length;
    area.focus({ preventScroll: true });
    area.setSelectionRange(offset, offset);
    copy.children[row].scrollIntoView({ block: "center" });
  }

  /** @type {CodeAreaParts["setText"]} */
  function setText(value) {
    area.value = value;
    point();
  }

  point();
  return Object.assign(h("div.code-area", { class: numbered && "numbered" }, copy, area), { area, point, reveal, setText });
}

/** @param {Mistake} mistake */
export const placeOf = ({ file, line }) => (line ? `${file ? `${file}, line` : "Line"} ${line}: ` : "");

/**
 * Underlines mistakes and scrolls to the first. It gives them as a list, in which each leads to its place.
 * @param {CodeArea} code
 * @param {Mistake[]} mistakes All of them are in that area's text.
 * @returns {Content}
 */
export function showMistakes(code, mistakes) {
  code.point(mistakes);
  const first = mistakes.find(({ line }) => line);
  if (first) code.reveal(first);
  /** @param {Mistake} mistake */
  const item = (mistake) => h("li", mistake.line
    ? h("button.link", { type: "button", onclick: () => code.reveal(mistake) }, placeOf({ ...mistake, file: undefined }), sentence(mistake.message))
    : sentence(mistake.message));
  return mistakes.length > 0 && h("ul.mistakes.notice.bad", { role: "alert" }, mistakes.map(item));
}
