// How numbers, times and estimates are shown, the same in every view.

import { link } from "./api.js";
import { h } from "./dom.js";

const NONE = "–";
const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
const COLOURS = ["#3b74e0", "#12a08f", "#8a5cd6", "#d99a1b", "#d1609b", "#5f7390", "#38a8d8", "#7aa530", "#a56a43"];

export const count = (number) => number?.toLocaleString("en", { maximumFractionDigits: 3 }) ?? NONE;
export const percent = (share) => (share == null ? NONE : `${Math.round(share * 100)}%`);
export const sentence = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const moment = (time) =>
  time ? new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" }) : NONE;
/** No more precise than it is known: a day, or a time of day if that is near. */
export const expectedEnd = ({ expected_end: end, remaining_seconds: left }) =>
  end ? new Date(end).toLocaleString(undefined, left > 86400 ? { dateStyle: "medium" } : { timeStyle: left > 600 ? "short" : "medium" }) : NONE;
export const chance = (share) => (share >= 0.995 && share < 1 ? "over 99%" : percent(share));

export function duration(seconds) {
  if (seconds == null) return NONE;
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size) ?? UNITS.at(-1);
  const amount = seconds / size;
  return `${+amount.toFixed(amount < 10 ? 1 : 0)} ${unit}`;
}

export const interval = (estimate) =>
  estimate.remaining_seconds == null
    ? ""
    : `${duration(estimate.remaining_seconds_p10)} to ${duration(estimate.remaining_seconds_p90)}`;

/** `order` lists the intentions in process order. */
export const colour = (name, order) => COLOURS[order.indexOf(name) % COLOURS.length] ?? "#98a2b3";
export const intention = (name, order) => h("span.intention", { style: { "--colour": colour(name, order) } }, name);
export const kind = (name) => h(name.endsWith("_at_risk") ? "span.tag.warn" : "span.tag.bad", {}, sentence(name));
export const caseLink = (id) => h("a.case", { href: link(`case/${encodeURIComponent(id)}`) }, id);
export const remaining = (estimate) => [duration(estimate.remaining_seconds), h("small", {}, interval(estimate))];
export const hasFinished = (estimate) => estimate.finished_probability > 0.5;
export const finished = (estimate) => `${chance(estimate.finished_probability)} that it has finished`;
