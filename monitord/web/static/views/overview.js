// Where work is piling up, what will be late, and whether to believe it.

import { link, request } from "../api.js";
import { card, empty, figure, h, steadyList } from "../dom.js";
import { caseLink, count, kind, moment } from "../words.js";
import { processMap } from "./map.js";
import { accuracy, commitments, forecast, outcomes, usualHorizon } from "./outlook.js";

const SHOWN = 5;
const VERDICTS = { better: "did better than the model in use", worse: "did worse than the model in use", unclear: "is not clearly better yet" };

export function overview({ query }, { redraw }) {
  const drawMap = processMap(redraw);
  const risky = steadyList((each) => each.case), deviations = steadyList((each) => each.pattern);

  async function standing() {
    const now = await request("overview"), within = query.within ?? usualHorizon(now);
    // A model without times cannot forecast.
    return { now, within, ahead: now.usual_remaining_seconds != null && (await request("forecast", { query: { within } })) };
  }

  return {
    load: () => Promise.all([
      standing(), request("map"), request("cases", { query: { sort: "risk", limit: SHOWN } }), request("patterns"), request("alerts"),
    ]),
    draw([{ now, within, ahead }, map, { cases }, { patterns }, { alerts }]) {
      const promised = [commitments(now), ahead && outcomes(ahead)].filter(Boolean);
      return [
        doubts(now),
        totals(now, patterns, alerts),
        drawMap(map),
        (ahead || promised.length > 0) && h("div.pair", { key: "outlook" },
          promised.length > 0 && h("div.column", { key: "promised" }, promised), ahead && forecast(ahead, within, now)),
        h("div.pair", { key: "cases" },
          card("Most at risk", null, riskiest(cases, risky)),
          card("Recent deviations", null, recent(patterns, deviations))),
      ];
    },
  };
}

function doubts({ partitions, silent_partitions: silent, at, behind_seconds: behind, drift, challenger }) {
  const notice = (key, ...content) => h("p.caveat.doubt", { key }, ...content);
  const models = h("a", { href: link("models") }, "See the models.");
  return [
    silent > 0 && notice("silent", h("b", {}, "The source has fallen silent"),
      silent < partitions && ` in ${silent} of ${partitions} partitions`, ". No events have come for far longer than is usual, and the waits below include some of that time."),
    behind && notice("behind", h("b", {}, `${partitions > 1 ? "A partition" : "This page"} is well behind the clock.`),
      ` Its events have reached ${moment(at)}, and waits and deadlines are as of then.`),
    drift && notice("drift", h("b", {}, "The process has drifted from its model"),
      `, as noticed on ${moment(drift.at)}, so estimates may be off. `, drift.changes.slice(0, 1), " ", models),
    challenger && notice("challenger", h("b", {}, "A challenger is waiting."),
      challenger.verdict ? ` It ${VERDICTS[challenger.verdict]}. ` : " ", models),
  ];
}

function totals(now, patterns, alerts) {
  const total = (label, value, note, href, tone) => h("a", { href, class: value ? tone : null }, figure(label, count(value), note));
  const critical = alerts.filter((each) => each.labels.severity === "critical" && !each.acknowledged);
  return h("div.figures.totals", { key: "totals" },
    total("Open cases", now.open, now.finished ? `${count(now.finished)} of them probably finished` : "all under way", link("cases")),
    total("Stalled", now.stalled, "silent for longer than is usual", link("cases", { status: "stalled" }), "bad"),
    total("At risk", now.at_risk, "likely to miss a deadline, or past one", link("cases", { status: "at_risk" }), "warn"),
    total("Critical alerts", critical.length, "firing, and not acknowledged", link("alerts"), "bad"),
    total("Patterns to review", patterns.filter((each) => each.verdict === "undecided").length, "deviations that have no verdict", link("patterns")),
    now.accuracy && accuracy(now.accuracy));
}

const feed = (list, rows, draw) => h("ul.feed", list.mark, rows.map(({ key, item, gone }) => h(gone ? "li.gone" : "li", { key }, draw(item))));

function riskiest(cases, list) {
  const rows = list.rows(cases.filter((each) => each.condition && each.reason));
  if (!rows.length) return empty("Nothing stands out", "Cases appear here when they stall or may miss a deadline.");
  return feed(list, rows, (each) => [h("div", {}, caseLink(each.case), h("span", {}, kind(each.deviation))), h("p", {}, each.reason)]);
}

function recent(patterns, list) {
  const rows = list.rows(patterns.filter((each) => each.reason && each.verdict !== "accepted")
    .sort((one, other) => new Date(other.last_seen) - new Date(one.last_seen)).slice(0, SHOWN));
  if (!rows.length) return empty("No deviations to show", "The latest case of each pattern appears here, unless the pattern is accepted.");
  return feed(list, rows, (each) => [h("div", {}, each.examples.slice(-1).map(caseLink), h("small", {}, moment(each.last_seen))), h("p", {}, each.reason)]);
}
