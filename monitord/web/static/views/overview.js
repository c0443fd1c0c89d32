// Where the open cases are now, and what has gone wrong lately.

import { link, request } from "../api.js";
import { card, empty, figure, h, table } from "../dom.js";
import { caseLink, colour, count, duration, intention, kind, moment, percent } from "../words.js";

const SHOWN = 6;
const HORIZONS = ["1m", "1h", "1d", "7d", "30d"];

export const overview = ({ query: { within = "7d" } }) => ({
  load: () => Promise.all([
    request("overview"), request("cases", { query: { sort: "risk", limit: SHOWN } }), request("patterns"),
    // A model without times refuses to forecast.
    request("forecast", { query: { within } }).catch((error) => (error.status === 400 ? null : Promise.reject(error))),
  ]),
  draw: ([now, { cases }, { patterns }, ahead]) => [
    h("div.figures", {},
      total("Open cases", now.open, `${now.finished ? `${count(now.finished)} probably finished, ` : ""}under ${now.model}`, link("cases")),
      total("Stalled", now.stalled, "silent for longer than is usual", link("cases", { status: "stalled" }), "bad"),
      total("At risk", now.at_risk, "likely to miss their deadline", link("cases", { status: "at_risk" }), "warn"),
      total("Patterns to review", patterns.filter((each) => each.verdict === "undecided").length,
        "deviations that have no verdict", link("patterns"))),
    card("Where cases are now", "Each intention in process order, with what its states usually show.", hierarchy(now.intentions)),
    ahead && forecast(ahead, within, now.intentions.map((each) => each.name)),
    h("div.pair", {},
      card("Most at risk", null, riskiest(cases, now.intentions.map((each) => each.name))),
      card("Recent deviations", null, recent(patterns))),
  ],
});

const total = (label, value, note, href, tone) =>
  h("a", { href, class: value ? tone : null }, figure(label, count(value), note));

function forecast(ahead, within, order) {
  const range = (counts, key) => `${count(counts[`${key}_p10`])} to ${count(counts[`${key}_p90`])}`;
  const expected = (label, counts, key) => figure(label, count(Math.round(counts[key])), range(counts, key));
  const span = duration(ahead.within_seconds);
  return card("Forecast", `Of the cases open at ${moment(ahead.at)}: the expected number, and its 80% interval.`,
    h("p.legend", {}, HORIZONS.map((each) => h(each === within ? "a.tag.good" : "a.tag", { href: link("", { within: each }) }, each))),
    h("div.stages", {},
      expected("Under way", ahead, "open"),
      expected(`Finishing within ${span}`, ahead, "finishing"),
      ahead.missing_deadline_p90 > 0 && expected("Missing their deadline", ahead, "missing_deadline")),
    ahead.intentions.length > 0 && table([`Still under way after ${span}`, "Expected", "80% interval"],
      ahead.intentions.map((each) => [intention(each.name, order), count(Math.round(each.open)), range(each, "open")])));
}

function hierarchy(intentions) {
  const order = intentions.map((each) => each.name), most = Math.max(1, ...intentions.map((each) => each.open));
  return h("div.stages", {}, intentions.map(({ name, open, stalled, at_risk, states }) =>
    h("a.stage", { href: link("cases", { intention: name }), style: { "--colour": colour(name, order) } },
      h("h3", {}, name),
      h("b", {}, count(open)),
      h("div.bar", {}, h("i", { style: { width: percent(open / most) } })),
      h("div.tags", {},
        stalled > 0 && h("span.tag.bad", {}, `${count(stalled)} stalled`),
        at_risk > 0 && h("span.tag.warn", {}, `${count(at_risk)} at risk`)),
      steps(states))));
}

function steps(states) {
  // States that show the same and differ only in when they come read as one.
  const byShown = Map.groupBy(states, (state) => state.typical[0].replace(/ \d+%$/, ""));
  const items = [...byShown].map(([shown, alike]) =>
    h("li", { title: alike.map((state) => `${state.path.join(" / ")}: ${state.typical.join(", ")}`).join("\n") }, shown));
  return h("ul", {}, items.slice(0, SHOWN), items.length > SHOWN && h("li", {}, `and ${items.length - SHOWN} more`));
}

function riskiest(cases, order) {
  if (!cases.length) return empty("No open cases", "They appear here as soon as events arrive.");
  return table(["Case", "Intention", "Elapsed", "Now"], cases.map((each) => [
    [caseLink(each.case), h("small", {}, each.observed)],
    intention(each.intention, order), duration(each.elapsed_seconds), each.deviation && kind(each.deviation),
  ]));
}

function recent(patterns) {
  const latest = patterns.filter((each) => each.reason && each.verdict !== "accepted")
    .sort((one, other) => new Date(other.last_seen) - new Date(one.last_seen)).slice(0, SHOWN - 1);
  if (!latest.length) return empty("No deviations", "Every case so far has gone as the model expects.");
  return h("ul.feed", {}, latest.map((each) =>
    h("li", {}, h("div", {}, each.examples.slice(-1).map(caseLink), h("small", {}, moment(each.last_seen))), h("p", {}, each.reason))));
}
