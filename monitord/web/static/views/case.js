// One case. An alert's link leads here, so what went wrong comes first.

import { link, request } from "../api.js";
import { band, ribbon } from "../charts.js";
import { button, card, figure, h, table } from "../dom.js";
import { chance, count, duration, expectedEnd, finished, hasFinished, intention, interval, kind, moment, percent, remaining } from "../words.js";
import { loadMachine, machineCards } from "./machine.js";

const REASONS_SHOWN = 5;

export function caseView({ id }, { act }) {
  const path = () => `cases/${encodeURIComponent(id)}`;
  const confirmed = (question, work) => () => act(work, question);
  const close = confirmed("Close this case?", () => request(`${path()}/close`, { method: "POST" }));
  const erase = confirmed("Erase this case and its history? This cannot be undone.", async () => {
    await request(path(), { method: "DELETE" });
    location.hash = link("cases");
  });

  return {
    load: () => Promise.all([request(`${path()}/timeline`), loadMachine(id)]),
    draw([timeline, machine]) {
      const { now, intentions, events, incomplete } = timeline, closed = now.trigger === "close";
      return [
        h("div.title", {},
          h("h1", {}, now.case), h("span.tag", {}, closed ? "Closed" : hasFinished(now) ? "Probably finished" : "Open"),
          h("div.actions", {}, !closed && button("button", "Close case", close), button("button.danger", "Erase", erase))),
        machineCards(machine),
        reasons(timeline),
        incomplete && h("p.caveat", {}, incomplete),
        h("div.figures", {},
          figure("Intention", intention(now.intention, intentions), `${percent(now.confidence)} sure${now.next ? `, ${now.next} next` : ""}`),
          figure("Elapsed", duration(now.elapsed_seconds), `as of ${moment(now.time)}`),
          figure("Remaining", duration(now.remaining_seconds), closed ? "the case has ended" : interval(now)),
          !closed && now.expected_end && figure("Expected end", expectedEnd(now), hasFinished(now) ? `if it goes on; ${finished(now)}` : `last heard ${duration(now.silent_seconds)} ago`),
          now.deadline_risk == null
            ? figure("Deviation score", count(now.deviation_score), "higher is odder")
            : figure("Deadline risk", chance(now.deadline_risk), `the chance of ending after ${moment(now.deadline)}`)),
        events.length > 0 && h("div.pair", {},
          card("Belief at each event", "Below it, the likeliest path in hindsight.", ribbon(timeline),
            h("p.legend", {}, intentions.map((name) => intention(name, intentions)))),
          events[0].remaining_seconds != null && card("Time remaining", "The median and its 80% interval, as said at each event.", band(timeline))),
        events.length > 0 && card("Events", null, eventTable(timeline)),
      ];
    },
  };
}

function reasons({ deviations: raised, now, incomplete }) {
  // What still holds is worded as of now, in place of what was said when it began.
  const holds = (each) => now.trigger !== "close" && each.index === now.index && each.deviation === now.deviation;
  const deviations = now.trigger !== "close" && now.deviation && !raised.some(holds) ? [...raised, now] : raised;
  if (!deviations.length) return !incomplete && h("p.reason.calm", {}, "This case has gone as the model expects.");
  const older = deviations.length - REASONS_SHOWN;
  return h("div.reasons", {},
    deviations.slice(-REASONS_SHOWN).reverse().map((each) => {
      const when = `${each.trigger === "event" ? "at" : "after"} event ${count(each.index)}`;
      return h(each.deviation.endsWith("_at_risk") ? "div.reason.warn" : "div.reason", {},
        h("div", {}, kind(each.deviation), h("small", {}, [holds(each) && "Now", when, each.time && moment(each.time)].filter(Boolean).join(" · "))),
        h("p", {}, (holds(each) ? now : each).reason));
    }),
    older > 0 && h("p.note", {}, `And ${count(older)} earlier.`));
}

const eventTable = ({ events, intentions }) =>
  table(["#", "Time", "Event", "Believed then", "In hindsight", "Remaining", "Score", "Deviation"], events.map((each) => [
    count(each.index), moment(each.time), h("b", {}, each.observed ?? "Sample"),
    [intention(each.intention, intentions), h("small", {}, `${percent(each.confidence)} sure`)],
    intention(each.likeliest, intentions), remaining(each), each.deviation_score?.toFixed(1),
    each.deviation && h("span", { title: each.reason }, kind(each.deviation)),
  ]));
