// A machine on the page of its case: the conditions that hold, and each sensor against what was expected of it.

import { request } from "../api.js";
import { button, card, empty, h, steadyList } from "../dom.js";
import { Component, h as component } from "../vendor/preact.js";
import { count, duration, intention, kind, sentence } from "../words.js";
import { axisOf, conditionStrip, modeStrip, pauses, plot, textStrip, ticks } from "./machine-charts.js";

const FEW_SENSORS = 12;
const MOST_SUSPECTS = 4;
const GROUNDS = {
  level: "its own level",
  average: "its average",
  change: "a sudden change",
  relation: "how it fits the other sensors",
};

/** Null for a case of activities. */
export const loadMachine = (id) => request(`machines/${encodeURIComponent(id)}`);

export const machineCards = (data) => data && [holding(data), card("Sensors", null, data.readings.indexes.length
  ? component(Sensors, { data })
  : empty("No readings to show", "The history holds none of this machine's events."))];

export const suspects = (names) => [
  names.slice(0, MOST_SUSPECTS).map((name) => h("span.suspect", { key: name }, name)),
  names.length > MOST_SUSPECTS && h("small", { title: names.slice(MOST_SUSPECTS).join(", ") }, `and ${names.length - MOST_SUSPECTS} more`),
];

const holding = ({ conditions }) => conditions.length > 0 && h("div.holding", { key: "holding" }, conditions.map((each) =>
  h("div", { key: each.kind },
    h("div.tags", {}, suspects(each.suspects), kind(each.kind), h("small", {}, each.accepted ? "Holds now, and is accepted as normal" : "Holds now")),
    h("p", {}, each.reason))));

class Sensors extends Component {
  list = steadyList((sensor) => sensor.name);

  render({ data }, { all, pointer }) {
    if (data !== this.drawn?.data) this.drawn = drawn(data);
    const { axis, sensors, modes, conditions, gaps } = this.drawn, { readings } = data;
    const place = pointer == null ? null : axis.nearest(pointer);
    const few = Math.max(FEW_SENSORS, sensors.filter((each) => each.conditions.length).length);
    const cursor = place != null && h("i.cursor", { style: { left: `${axis.at[place] * 100}%` } });
    const point = (event) => {
      const box = event.currentTarget.getBoundingClientRect();
      this.setState({ pointer: (event.clientX - box.left) / box.width });
    };
    const pointing = { onpointermove: point, onpointerdown: point, onpointerleave: (event) => event.pointerType === "touch" || this.setState({ pointer: null }) };
    const lane = (tag, key, label, content) => h(tag, { key }, h("div.about", {}, label), h("div.track", pointing, gaps, content, cursor));
    const at = place ?? readings.indexes.length - 1, mode = readings.modes.find((each) => at <= each.last);
    const clock = (key) => h("div.lane.clock", { key }, h("div.about", {}, key === "above" && axis.label(at, true)), h("div.track", {}, ticks(axis)));
    return h("div.machine", this.list.mark,
      h("p.note", {}, guide(readings),
        readings.sensors.some((each) => each.averages.length) && " A thick line is the average over about ten readings, and belongs in the darker band.",
        gaps.length > 0 && " Hatching is a silence, drawn shorter than it was."),
      readings.differs && h("p.caveat", {}, "These charts are worked out again from the newest events, and end with other conditions than hold now."),
      h("div.overhead", {},
        clock("above"),
        lane("div.lane", "modes", [h("b", {}, "Mode"), intention(mode.name, data.modes)], modes),
        conditions.map(([name, strip]) => lane("div.lane.thin", name, kind(name), strip))),
      this.list.rows(all ? sensors : sensors.slice(0, few)).map(({ key, item }) => lane("div.lane.sensor", key, about(item, place, axis), item.chart)),
      clock("below"),
      h("p.legend", {}, data.modes.filter((name) => readings.modes.some((each) => each.name === name)).map((name) => intention(name, data.modes))),
      sensors.length > few && button("button", all ? "Show fewer sensors" : `Show all ${count(sensors.length)} sensors`,
        () => (this.list.release(), this.setState({ all: !all }))));
  }
}

/** What does not depend on the pointer. The suspects come first, then those that have been suspects, and constant sensors last. */
function drawn(data) {
  const { readings, now, modes } = data, held = data.conditions.flatMap((each) => each.suspects);
  const silent = data.conditions.some((each) => each.kind === "stalled") ? now.silent_seconds : 0, axis = axisOf(readings, silent);
  const last = readings.indexes.length - 1, spans = [...readings.conditions, ...(silent ? [{ name: "stalled", first: last, last: last + 1 }] : [])];
  const order = (sensor) => (held.includes(sensor.name) ? held.indexOf(sensor.name) : held.length + (sensor.conditions.length ? 0 : varies(sensor) ? 1 : 2));
  return {
    data, axis,
    gaps: pauses(axis),
    modes: modeStrip(readings.modes, modes, axis),
    conditions: [...Map.groupBy(spans, (each) => each.name)].map(([name, own]) => [name, conditionStrip(own, axis)]),
    sensors: readings.sensors.toSorted((one, other) => order(one) - order(other)).map((sensor) => ({
      ...sensor,
      holds: data.conditions.find((each) => each.suspects.includes(sensor.name))?.kind,
      chart: !sensor.values.length ? h("small", {}, "No reading in this time") : (typeof sensor.values[0] === "string" ? textStrip : plot)(sensor, axis),
    })),
  };
}

const varies = ({ values }) => values.some((each) => each !== values[0]);

const guide = ({ sensors }) => (sensors.some((each) => each.margins.length)
  ? "The band is what the model expected of a sensor by itself, in the mode of the moment. About 999 in 1,000 normal readings lie inside, or more. Red marks a condition."
  : "This model judges each sample as a whole, so it has no band for a sensor and names no suspect.");

/** A sensor's last reading, or that under the pointer. */
function about(sensor, place, axis) {
  const { name, places, values, expected, margins, conditions, grounds, holds, wanders } = sensor;
  const at = places.findLastIndex((each) => each <= (place ?? Infinity)), value = values[at];
  const age = at < 0 ? 0 : axis.between(places[at], place ?? axis.last);
  const digits = { maximumFractionDigits: margins[at] ? Math.min(Math.max(1 - Math.floor(Math.log10(margins[at])), 0), 12) : 4 };
  const number = (each) => each.toLocaleString("en", digits), state = place == null ? holds : covering(conditions, place);
  return [
    h("div.reading", {}, h("b", {}, name), h(state && state !== "missing" ? "span.odd" : "span", {}, at < 0 ? "–" : number(value))),
    h("small", {}, [
      expected[at] != null ? `expected ${number(expected[at] - margins[at])} to ${number(expected[at] + margins[at])}`
        : at >= 0 && margins.length > 0 && "not judged yet",
      age > 0 && `read ${axis.timed ? duration(age) : `${count(age)} events`} earlier`,
    ].filter(Boolean).join(", ")),
    wanders && h("small", {}, "Judged by its changes, so the band follows it."),
    state ? h("small.odd", {}, verdict(state, covering(grounds, places[at]))) : place == null && conditions.length > 0 && h("small", {}, earlier(sensor)),
  ];
}

const covering = (spans, place) => spans.find((each) => each.first <= place && place <= each.last)?.name;

function verdict(condition, grounds) {
  if (grounds) return `Flagged for ${GROUNDS[grounds]}${["level", "average"].includes(grounds) ? "" : ", which the band does not show"}.`;
  return condition === "unexpected_reading" ? "A suspect until it has been calm for a while." : `${sentence(condition)}.`;
}

function earlier({ conditions, grounds }) {
  const { name, first } = conditions.at(-1), began = covering(grounds, first);
  return `Last flagged ${began ? `for ${GROUNDS[began]}` : `as ${name.replaceAll("_", " ")}`}.`;
}
