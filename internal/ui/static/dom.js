// @ts-nocheck
// Builds elements. A string only ever becomes a text node or an attribute's value.

function fill(element, props, children) {
  for (const [name, value] of Object.entries(props ?? {})) {
    if (value === undefined || value === null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value); // the policy forbids the attribute
    else if (name === "class") element.classList.add(...value.split(" ").filter(Boolean));
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function maker(create) {
  return (selector, ...rest) => {
    const [tag, ...classes] = selector.split(".");
    const element = create(tag);
    if (classes.length) element.classList.add(...classes);
    const props = rest[0]?.constructor === Object ? rest.shift() : null;
    return fill(element, props, rest);
  };
}

/** h("a.button", {href}, "text", …). The properties are optional, and empty children are left out. */
export const h = maker((tag) => document.createElement(tag));

/** The same for SVG. */
export const svg = maker((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

/** Replaces an element's children. */
export function show(element, ...children) {
  element.replaceChildren(...present(children));
}

let ids = 0;

/** An id that no other element has. */
export const newID = () => `id${++ids}`;
