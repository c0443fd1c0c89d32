// Where the open cases are now, and what has gone wrong lately.

import { link, request } from "./api.js";
import { card, empty, figure, h, table } from "./dom.js";
import { caseLink, colour, count, duration, intention, kind, moment, percent } from "./words.js";

const SHOWN = 6;

export const overview = () => ({
  load: () => Promise.all([request("overview"), request("cases", { query: { sort: "risk", limit: SHOWN } }), request("patterns")]),
  draw: ([now, { cases }, { patterns }]) => [
    h("div.figures", {},
      total("Open cases", now.open, `under ${now.model}`, link("cases")),
      total("Stalled", now.stalled, "silent for longer than is usual", link("cases", { status: "stalled" }), "bad"),
      total("At risk", now.at_risk, "likely to miss their deadline", link("cases", { status: "at_risk" }), "warn"),
      total("Patterns to review", patterns.filter((each) => each.verdict === "undecided").length,
        "deviations that have no verdict", link("patterns"))),
    card("Where cases are now", "Each intention in process order, with what its states usually show.", hierarchy(now.intentions)),
    h("div.pair", {},
      card("Most at risk", null, riskiest(cases, now.intentions.map((each) => each.name))),
      card("Recent deviations", null, recent(patterns))),
  ],
});

const total = (label, value, note, href, tone) =>
  h("a", { href, class: value ? tone : null }, figure(label, count(value), note));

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
