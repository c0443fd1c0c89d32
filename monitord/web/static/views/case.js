// One case. An alert's link leads here, so what is wrong comes first.

import { link, request } from "../api.js";
import { band, ribbon } from "../charts.js";
import { button, card, figure, h, table } from "../dom.js";
import { chance, count, duration, expectedEnd, finished, hasFinished, intention, interval, kind, moment, percent, remaining } from "../words.js";
import { outlookCards } from "./case-outlook.js";
import { conditions, troubles } from "./case-troubles.js";
import { loadMachine, machineCards } from "./machine.js";

export function caseView({ id }, tools) {
  const path = `cases/${encodeURIComponent(id)}`, title = { current: null }, drawTroubles = troubles(id, tools);
  const close = () => tools.act(async () => {
    await request(`${path}/close`, { method: "POST" });
    title.current?.focus(); // its button is about to be disabled, and the one beside it erases
  }, `Close case “${id}”?`);
  const erase = () => tools.act(async () => {
    await request(path, { method: "DELETE" });
    location.hash = link("cases");
  }, `Erase case “${id}” and its history? This cannot be undone.`);

  return {
    load: () => Promise.all([request(`${path}/timeline`), request(`${path}/explanation`), request("alerts"), loadMachine(id)]),
    draw([timeline, explanation, { alerts }, machine]) {
      const { now, events, incomplete } = timeline, closed = now.trigger === "close", isMachine = machine != null;
      return [
        h("div.title.case-title", {},
          h("h1", { ref: title, tabindex: -1 }, now.case),
          h("span.tag", {}, closed ? "Closed" : hasFinished(now) ? "Probably finished" : "Open"),
          h("div.actions", {}, button("button.danger", "Erase", erase), button("button", "Close case", close, { disabled: closed }))),
        !isMachine && conditions(timeline),
        h("div.figures.case-figures", {}, figures(timeline, closed, isMachine)),
        machineCards(machine),
        drawTroubles(timeline, alerts, isMachine),
        outlookCards(timeline, explanation),
        incomplete && !isMachine && h("p.caveat", {}, incomplete),
        charts(timeline, isMachine),
        events.length > 0 && !isMachine && card("Events", "Each with what was said at the time.", eventTable(timeline)),
      ];
    },
  };
}

const figures = ({ now, intentions }, closed, isMachine) => [
  figure(isMachine ? "Mode" : "Intention", intention(now.intention, intentions), `${chance(now.confidence)} sure`),
  isMachine
    ? figure("Samples", count(now.index), now.silent_seconds != null && `last heard ${duration(now.silent_seconds)} ago`)
    : now.elapsed_seconds != null && figure("Elapsed", duration(now.elapsed_seconds), `as of ${moment(now.time)}`),
  !closed && now.remaining_seconds != null && figure("Remaining", duration(now.remaining_seconds), interval(now)),
  !closed && now.expected_end && figure("Expected end", expectedEnd(now),
    hasFinished(now) ? `if it goes on; ${finished(now)}` : `last heard ${duration(now.silent_seconds)} ago`),
  !isMachine && figure("Deviation score", now.deviation_score?.toFixed(1), "higher is odder"),
];

/** A machine's modes are drawn above its sensors already. */
function charts(timeline, isMachine) {
  const { events, intentions } = timeline;
  const cards = [
    !isMachine && events[0]?.belief && card("Belief at each event", "Below it, the likeliest path in hindsight.", ribbon(timeline),
      h("p.legend", {}, intentions.map((name) => intention(name, intentions)))),
    events.every((each) => each.index) && events.some((each) => each.remaining_seconds != null) &&
      card("Time remaining", `The median and its 80% interval, as said at each ${isMachine ? "sample" : "event"}.`, band(timeline)),
  ].filter(Boolean);
  return cards.length > 0 && h("div.pair", {}, cards);
}

function eventTable({ events, intentions, deviations }) {
  const raisedAt = Map.groupBy(deviations, (each) => each.index);
  const columns = [
    ["#", (each) => count(each.index)],
    ["Time", (each) => each.time && moment(each.time)],
    ["Event", (each) => h("b", {}, each.observed)],
    ["Believed then", (each) => each.intention && [intention(each.intention, intentions), h("small", {}, `${percent(each.confidence)} sure`)]],
    ["In hindsight", (each) => intention(each.likeliest, intentions)],
    ["Remaining", (each) => each.remaining_seconds != null && remaining(each)],
    ["Score", (each) => each.deviation_score?.toFixed(1)],
    ["Raised at or after it", (each) => raisedAt.has(each.index) &&
      h("div.tags", {}, raisedAt.get(each.index).map((raised) => h("span", { title: raised.reason }, kind(raised.deviation))))],
  ].filter(([, cell]) => events.some(cell));
  return table(columns.map(([name]) => name), events.map((each) => columns.map(([, cell]) => cell(each) || null)), { class: "scroll case-events" });
}
