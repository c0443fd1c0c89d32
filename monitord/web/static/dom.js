// The parts that views are made of. Preact changes only what differs, so focus, selections and scrolling stay put.
// A string is always text, never markup: ids and names come from outside.

import { h as element } from "./vendor/preact.js";

/** `tag` may name classes, as in "p.note.small". Whatever comes and goes or moves needs a `key`. */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return element(name, { class: classes.join(" ") || null, ...attributes }, ...children);
}

export const card = (title, note, ...children) =>
  h("section.card", { key: title }, h("h2", {}, title), note && h("p.note", {}, note), ...children);

export const empty = (title, note) => h("div.empty", {}, h("b", {}, title), h("p", {}, note));

export const heading = (title, note) => h("div.heading", {}, h("h1", {}, title), h("p.note", {}, note));

export const figure = (label, value, note) =>
  h("div.figure", { key: label }, h("span", {}, label), h("b", {}, value), h("small", {}, note));

/** A row is its cells, or `{ key, gone, cells }`. On a narrow screen each row becomes a block of labelled values. */
export const table = (headers, rows, attributes = {}) =>
  h("div.scroll", attributes, h("table", {},
    h("thead", {}, h("tr", {}, headers.map((each) => h("th", {}, each)))),
    h("tbody", {}, rows.map((row) => h(row.gone ? "tr.gone" : "tr", { key: row.key },
      (row.cells ?? row).map((cell, column) => h("td", { "data-label": headers[column] }, h("div", {}, cell))))))));

/** It ignores the second click of a double click, which would land on whatever has taken its place. */
export const button = (tag, text, work, attributes = {}) =>
  h(tag, { key: text, type: "button", onclick: (event) => event.detail > 1 || work(), ...attributes }, text);

/**
 * Keeps a list's order while the pointer or the focus is in it, so that nothing moves under the user's hand.
 *
 * Give `mark` to the list's element as attributes, and draw `rows(items)`: each has its `key` and its `item`. One that
 * has left the list meanwhile is `gone`, and new ones come last. Call `release` when the user asks for another order.
 */
export function steadyList(keyOf) {
  const box = { current: null };
  let shown = [];
  return {
    mark: { ref: box },
    release: () => (shown = []),
    rows(items) {
      const fresh = new Map(items.map((item) => [keyOf(item), { key: keyOf(item), item }]));
      const held = box.current?.matches(":hover, :focus-within") ? shown : [];
      const kept = held.map((row) => fresh.get(row.key) ?? { ...row, gone: true });
      const known = new Set(held.map((row) => row.key));
      const added = [...fresh.values()].filter((row) => !known.has(row.key));
      return (shown = [...kept, ...added.slice(0, Math.max(2 * fresh.size - kept.length, 0))]);
    },
  };
}
