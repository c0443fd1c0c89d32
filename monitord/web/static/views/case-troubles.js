// What is wrong with a case: the conditions that hold now, its alerts, and what it has raised.

import { request } from "../api.js";
import { button, card, h, steadyList } from "../dom.js";
import { count, kind, moment } from "../words.js";

const RAISED_SHOWN = 5;

export const conditions = (timeline) => timeline.conditions.length > 0 && h("div.reasons.holds", {}, timeline.conditions.map(condition));

/** Gives the function that draws the alerts and the deviations. */
export function troubles(id, { act, redraw }) {
  const list = steadyList((alert) => alert.id);
  let showsAll = false;
  const acknowledge = (alert) => act(() => request("alerts/acknowledge", { method: "POST", body: { id: alert.id } }));

  const alertRow = ({ key, item: alert, gone }) => h(gone ? "li.gone" : "li", { key },
    h("div.tags", {}, subject(alert.labels.kind ?? "deviation", alert.labels.rule), h("small", {}, `${alert.labels.severity} · since ${moment(alert.began)}`)),
    gone || alert.acknowledged
      ? h("span.tag", {}, gone ? "Ended" : "Acknowledged")
      : button("button", "Acknowledge", () => acknowledge(alert), { "aria-label": `Acknowledge ${alert.annotations.summary}` }));

  return ({ conditions: holding, deviations, deviations_complete: isComplete }, alerts, isMachine) => {
    const own = list.rows(alerts.filter((each) => each.labels.case === id));
    const shown = deviations.slice(showsAll ? 0 : -RAISED_SHOWN).reverse(), hidden = deviations.length - shown.length;
    const isCalm = !(holding.length || deviations.length || own.length || !isComplete);
    return [
      isCalm && h("p.reason.calm", {}, `This ${isMachine ? "machine" : "case"} has raised no deviation.`),
      isMachine && !isComplete && h("p.caveat", {}, "Some of its earlier deviations may be missing here."),
      own.length > 0 && card("Alerts", null, h("ul.rows.case-alerts", list.mark, own.map(alertRow))),
      shown.length > 0 && card("Raised earlier", "In the words of the time, the newest first.",
        h("ul.rows.raised", {}, shown.map((each) => raised(each, isMachine))),
        hidden > 0 && button("button", `Show ${count(hidden)} more`, () => ((showsAll = true), redraw()))),
    ];
  };
}

const subject = (name, rule) => [kind(name), rule && h("b", {}, rule)];

const condition = (each) =>
  h(each.kind.endsWith("_at_risk") ? "div.reason.warn" : "div.reason", { key: `${each.kind} ${each.rule}` },
    h("div.tags", {}, subject(each.kind, each.rule), h("small", {}, "Holds now")), h("p", {}, each.reason));

function raised(each, isMachine) {
  const place = `${each.trigger === "event" ? "at" : "after"} ${isMachine ? "sample" : "event"} ${count(each.index)}`;
  return h("li", {}, h("div", {},
    h("div.tags", {}, subject(each.deviation, each.rule), h("small", {}, each.time ? `${place} · ${moment(each.time)}` : place)),
    h("p", {}, each.reason)));
}
