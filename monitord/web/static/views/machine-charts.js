// The lanes of a machine's view. They share one axis, and stretch to any width: only lines are SVG, and text is not.

import { h } from "../dom.js";
import { colour, count, duration, moment, sentence } from "../words.js";

const [WIDTH, HEIGHT] = [1000, 100];
/** A gap of so many usual ones is a silence, which takes at most this share of the time with readings. */
const [SILENCE, SILENCE_SHARE] = [10, 0.08];
/** The scale reaches so many heights of the band beyond it, so that one wild reading does not flatten the rest. */
const FURTHEST = 4;
const TICKS = 5;
/** Earlier times are counts, such as cycles, and no dates. */
const FIRST_DATE = 1e8;

const steps = (numbers) => numbers.slice(1).map((each, place) => each - numbers[place]);
const median = (numbers) => numbers.toSorted((one, other) => one - other)[numbers.length >> 1];
const percent = (share) => `${share * 100}%`;

/** `at` [place] is from 0 to 1. A machine that is `silent` for some seconds gets one more place, for now. */
export function axisOf({ times, indexes }, silent) {
  const moments = times ? [...times, ...(silent ? [times.at(-1) + silent] : [])] : indexes, gaps = steps(moments);
  const longest = SILENCE * (median(gaps.filter(Boolean)) ?? Infinity);
  const running = gaps.reduce((sum, gap) => sum + (gap > longest ? 0 : gap), 0);
  const silences = gaps.flatMap((gap, place) => (gap > longest ? [place] : []));
  const widest = Math.max(longest, (running * SILENCE_SHARE) / Math.sqrt(silences.length || 1)), sums = [0];
  for (const gap of gaps) sums.push(sums.at(-1) + Math.min(gap, widest));
  const at = sums.map((each) => (sums.at(-1) ? each / sums.at(-1) : 0.5)), days = (moments.at(-1) - moments[0]) / 86400;
  const style = days > 0.5 ? { month: "short", day: "numeric", hour: "numeric", minute: "numeric" } : { timeStyle: days > 0.02 ? "short" : "medium" };
  return {
    at, silences, timed: !!times, last: indexes.length - 1,
    between: (first, last) => moments[last] - moments[first],
    /** The last of the events at one moment. */
    nearest: (share) => indexes.reduce((best, _, place) => (Math.abs(at[place] - share) <= Math.abs(at[best] - share) ? place : best), 0),
    label(place, fully) {
      if (!times) return `event ${count(indexes[place])}`;
      if (moments[place] < FIRST_DATE) return `time ${count(moments[place])}`;
      return fully ? moment(moments[place] * 1000) : new Date(moments[place] * 1000).toLocaleString(undefined, style);
    },
  };
}

export const ticks = (axis) =>
  [...new Set(Array.from({ length: TICKS }, (_, tick) => (tick < TICKS - 1 ? axis.nearest(tick / (TICKS - 1)) : axis.at.length - 1)))].map((place) =>
    h("span", { style: { left: percent(axis.at[place]), translate: percent(-axis.at[place]) } }, axis.label(place)));

/** Something lasts until the next event, unless a silence comes first. A stall is that silence. */
function extent({ name, first, last }, { at, silences }) {
  const end = name === "stalled" || silences.includes(last) ? last : Math.min(last + 1, at.length - 1);
  return { left: percent(at[first]), width: percent(at[end] - at[first]) };
}

export const pauses = (axis) => axis.silences.map((place) => h("i.pause", {
  title: `No reading for ${duration(axis.between(place, place + 1))}`, style: extent({ name: "stalled", first: place, last: place + 1 }, axis),
}));

/** No mode is claimed for a silence. */
function withoutSilences(span, { silences }) {
  const cuts = silences.filter((place) => span.first <= place && place < span.last);
  return [span.first - 1, ...cuts].map((cut, number) => ({ ...span, first: cut + 1, last: cuts[number] ?? span.last }));
}

export const modeStrip = (spans, order, axis) => h("div.strip", {}, spans.flatMap((span) => withoutSilences(span, axis)).map((span) =>
  h("span", { title: span.name, style: { ...extent(span, axis), "--colour": colour(span.name, order) } }, h("b", {}, span.name))));

export const conditionStrip = (spans, axis) => h("div.strip", {}, spans.map((span) =>
  h("span", { title: `${sentence(span.name)}, ${axis.label(span.first)} to ${axis.label(span.last)}`, style: extent(span, axis) })));

export function textStrip({ places, values }, axis) {
  const starts = values.flatMap((value, at) => (value === values[at - 1] ? [] : [at]));
  const spans = starts.map((at, number) => ({ name: values[at], first: places[at], last: (places[starts[number + 1]] ?? places.at(-1) + 1) - 1 }));
  return modeStrip(spans, [...new Set(values)].sort(), axis);
}

export function plot({ name, places, values, expected, margins, averages, average_margins: averageMargins, conditions }, axis) {
  const edges = expected.flatMap((each, at) => (each == null ? [] : [each - margins[at], each + margins[at]]));
  const [low, high, least, most] = [Math.min(...edges), Math.max(...edges), Math.min(...values), Math.max(...values)];
  const reach = FURTHEST * (high - low);
  const [bottom, top] = edges.length ? [Math.max(Math.min(low, least), low - reach), Math.min(Math.max(high, most), high + reach)] : [least, most];
  const y = (value) => HEIGHT * (top > bottom ? Math.min(Math.max((top - value) / (top - bottom), 0), 1) : 0.5);
  const point = (at, value) => `${(axis.at[places[at]] * WIDTH).toFixed(1)},${y(value).toFixed(1)}`;
  const all = [...places.keys()], usual = median(steps(places.map((place) => axis.between(0, place))).filter(Boolean)) ?? Infinity;

  /** The `chosen` readings, parted wherever others or a gap lie between them. */
  function stretches(chosen) {
    const found = [];
    for (const at of chosen) {
      const follows = found.at(-1)?.at(-1) === at - 1 && axis.between(places[at - 1], places[at]) <= SILENCE * usual;
      follows ? found.at(-1).push(at) : found.push([at]);
    }
    return found;
  }
  const line = (parts, heights) => parts.map((part) => `M${part.map((at) => point(at, heights[at])).join(" ")}h0`).join("");
  const judged = stretches(all.filter((at) => expected[at] != null));
  const edge = (part, widths, side) => part.map((at) => point(at, expected[at] + side * widths[at])).join(" ");
  const band = (widths) => h("path.expected", { d: judged.map((part) => `M${edge(part, widths, 1)} ${edge(part.toReversed(), widths, -1)}Z`).join("") });
  const flagged = all.filter((at) => conditions.some(({ first, last }) => first <= places[at] && places[at] <= last));
  const digits = Math.min(Math.max(1 - Math.floor(Math.log10(top - bottom || Math.abs(top) || 1)), 0), 12);
  const scale = (value, beyond) => `${value.toLocaleString("en", { maximumFractionDigits: digits })}${beyond ? " and beyond" : ""}`;
  return [
    conditions.map((span) => h("i.flagged", { style: extent(span, axis) })),
    h(averages.length ? "svg.averaged" : "svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": `The readings of ${name}` },
      band(margins), averages.length > 0 && band(averageMargins),
      h("path.centre", { d: line(judged, expected) }),
      h("path.read", { d: line(stretches(all), values) }),
      h("path.read.odd", { d: line(stretches(flagged), values) }),
      averages.length > 0 && h("path.average", { d: line(judged, averages.map((each, at) => expected[at] + each)) })),
    h("small.scale", {}, scale(top, most > top)), top > bottom && h("small.scale.bottom", {}, scale(bottom, least < bottom)),
  ];
}
