// Measures and wraps text for SVG, which does neither by itself.

const canvas = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));

let family = "";

/**
 * @param {string} text
 * @param {string} font A weight and a size, in the page's own family.
 */
export function widthOf(text, font) {
  canvas.font = `${font} ${(family ||= getComputedStyle(document.body).fontFamily)}`;
  return canvas.measureText(text).width;
}

/**
 * Breaks a name into lines that fit a width, between its words where it can. Nothing is left out.
 * @param {string} name
 * @param {number} width
 * @param {string} font
 * @returns {string[]}
 */
export function wrapped(name, width, font) {
  /** @type {(text: string) => boolean} */
  const fits = (text) => widthOf(text, font) <= width;
  const lines = [""];
  for (const piece of name.split(/(?<=[\s_.-])|(?<=\p{Ll})(?=\p{Lu})/u).flatMap((word) => (fits(word) ? [word] : [...word]))) {
    if (fits(lines.at(-1) + piece)) lines[lines.length - 1] += piece;
    else lines.push(piece);
  }
  return lines;
}
