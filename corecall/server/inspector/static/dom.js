// Builds elements. A string child is always a text node, so stored text never becomes markup.

/** `h("a.quiet", {href}, "Text")`. The properties are optional, and empty children are skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (value == null) continue;
    if (name.includes("-") || name === "list") element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** The element for a node of rendered text: a string, or the arguments of `h` in an array. */
export const build = (node) => (Array.isArray(node) ? h(...node.map(build)) : node);

/** A key handler that lets the arrows move the focus among an element's matching descendants. */
export const arrowKeys = (selector) => (event) => {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by) return;
  event.preventDefault();
  const stops = [...event.currentTarget.querySelectorAll(selector)];
  stops[stops.indexOf(event.target) + by]?.focus();
};

export const $ = (selector) => document.querySelector(selector);

/** Someone's words, in their own direction, which cannot reorder the text around them. */
export const words = (...children) => h(".words", { dir: "auto" }, children);

export const button = (label, onclick, style = "") =>
  h(`button${style}`, { type: "button", onclick }, label);

export const badge = (text, tone = "plain") => h(`bdi.badge.${tone}`, text);

export const field = (label, control) => h("label.field", h("span.caption", label), control);

export const heading = (title, about) => h("header.heading", h("h1", title), h("p", about));

/** `choices` maps each value to its label. */
export function select(choices, chosen, onchange) {
  const options = Object.entries(choices).map(([value, label]) =>
    h("option", { value, selected: value === chosen }, label),
  );
  return h("select", { onchange: (event) => onchange(event.target.value) }, options);
}
