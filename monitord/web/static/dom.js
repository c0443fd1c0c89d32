// Builds elements. A string is always text, never markup: ids and names come from outside.

function fill(element, { style = {}, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  // The content security policy forbids the style attribute.
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** `tag` may name classes, as in "p.note.small". */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElement(name), { class: classes.join(" ") || null, ...attributes }, children);
}

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const card = (title, note, ...children) =>
  h("section.card", {}, h("h2", {}, title), note && h("p.note", {}, note), children);

export const empty = (title, note) => h("div.empty", {}, h("b", {}, title), h("p", {}, note));

export const heading = (title, note) => h("div.heading", {}, h("h1", {}, title), h("p.note", {}, note));

export const table = (headers, rows) =>
  h("div.scroll", {}, h("table", {},
    h("thead", {}, h("tr", {}, headers.map((each) => h("th", {}, each)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)))))));

export const figure = (label, value, note) =>
  h("div.figure", {}, h("span", {}, label), h("b", {}, value), h("small", {}, note));
