// A case's charts. Both give each event the same column, so that bursts and long waits read alike.

import { h } from "./dom.js";
import { colour, duration, percent } from "./words.js";

const [WIDTH, LEFT, TOP, HEIGHT, STRIP] = [560, 44, 16, 150, 22];
const MOST_LABELS = 16;
const LETTER_WIDTH = 7.5, FEWEST_LETTERS = 6;

function fitted(name, width) {
  const letters = [...name], room = Math.floor((width - 4) / LETTER_WIDTH);
  if (letters.length <= room) return name;
  return room < FEWEST_LETTERS ? null : `${letters.slice(0, room - 1).join("").trimEnd()}…`;
}

function frame(label, { events, deviations }, ticks, below, draw) {
  const step = (WIDTH - LEFT) / events.length, every = Math.ceil(events.length / MOST_LABELS);
  const x = (place) => LEFT + place * step, y = (share) => TOP + HEIGHT * (1 - share);
  const marks = deviations.filter((each) => each.index >= events[0].index).map((each) => {
    const at = Math.min(x(each.index - events[0].index + (each.trigger === "event" ? 0.5 : 1)), WIDTH - 5);
    return h("g", { class: "mark" }, h("title", {}, each.reason),
      h("line", { x1: at, x2: at, y1: 6, y2: y(0) }), h("circle", { cx: at, cy: 6, r: 4.5 }));
  });
  return h("svg", { viewBox: `0 0 ${WIDTH} ${TOP + HEIGHT + below + 20}`, role: "img", "aria-label": label },
    ticks.map(([share, text]) => [
      h("line", { class: "grid", x1: LEFT, x2: WIDTH, y1: y(share), y2: y(share) }),
      h("text", { x: LEFT - 6, y: y(share), "text-anchor": "end" }, text)]),
    draw(x, y, step), marks,
    events.map((each, place) => place % every === 0 &&
      h("text", { x: x(place + 0.5), y: y(0) + below + 12, "text-anchor": "middle" }, each.index)));
}

export function ribbon(timeline) {
  const { events, intentions } = timeline, ticks = [0, 0.5, 1].map((share) => [share, percent(share)]);
  return frame("The belief in each intention at each event", timeline, ticks, STRIP + 8, (x, y, step) => {
    const edge = (layers) => events.flatMap(({ belief }, place) => {
      const height = y(belief.slice(0, layers).reduce((sum, each) => sum + each, 0));
      return [[x(place && place + 0.2), height], [x(place + (place === events.length - 1 ? 1 : 0.8)), height]];
    });
    const layers = intentions.map((name, layer) =>
      h("polygon", { class: "layer", points: [...edge(layer + 1), ...edge(layer).reverse()].join(" "), fill: colour(name, intentions) },
        h("title", {}, name)));
    const starts = events.flatMap((each, place) => (each.likeliest === events[place - 1]?.likeliest ? [] : [place]));
    const visits = starts.map((start, number) => {
      const name = events[start].likeliest, width = ((starts[number + 1] ?? events.length) - start) * step;
      return h("g", { class: "visit" }, h("title", {}, name),
        h("rect", { x: x(start), y: y(0) + 8, width: Math.max(width - 1, 0.5), height: STRIP, rx: 4, fill: colour(name, intentions) }),
        h("text", { x: x(start) + width / 2, y: y(0) + 8 + STRIP / 2 }, fitted(name, width)));
    });
    return [layers, visits];
  });
}

export function band(timeline) {
  const { events } = timeline, most = Math.max(...events.map((each) => each.remaining_seconds_p90 ?? 0)) || 1;
  const known = [...events.entries()].filter(([, each]) => each.remaining_seconds != null);
  const ticks = [0, 0.5, 1].map((share) => [share, duration(share * most)]);
  return frame("The time remaining at each event", timeline, ticks, 0, (x, y) => {
    const line = (field) => known.map(([place, each]) => [x(place + 0.5), y(each[field] / most)]);
    const median = line("remaining_seconds");
    return [
      h("polygon", { class: "band", points: [...line("remaining_seconds_p90"), ...line("remaining_seconds_p10").reverse()].join(" ") }),
      h("polyline", { class: "median", points: median.join(" ") }),
      events.length <= 60 && known.map(([, each], place) => h("circle", { class: "dot", cx: median[place][0], cy: median[place][1], r: 3.5 },
        h("title", {}, `${each.observed ?? "Sample"}: ${duration(each.remaining_seconds)}`))),
    ];
  });
}
