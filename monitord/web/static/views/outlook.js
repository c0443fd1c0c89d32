// The overview's cards about what is to come, and how far to believe it.

import { link } from "../api.js";
import { card, figure, h, table } from "../dom.js";
import { count, duration, intention, percent } from "../words.js";

const HORIZONS = [["10s", 10], ["1m", 60], ["10m", 600], ["1h", 3600], ["6h", 21600], ["1d", 86400], ["7d", 604800], ["30d", 2592000], ["90d", 7776000], ["365d", 31536000]];
const OFFERED = 5;

/** The place among `HORIZONS` of the one nearest to the time that a case usually has left. */
function nearest(now) {
  const distances = HORIZONS.map(([, seconds]) => Math.abs(Math.log(seconds / Math.max(now.usual_remaining_seconds, 1))));
  return distances.indexOf(Math.min(...distances));
}

export const usualHorizon = (now) => HORIZONS[nearest(now)][0];

export function forecast(ahead, within, now) {
  const range = (counts, key) => `${count(counts[`${key}_p10`])} to ${count(counts[`${key}_p90`])}`;
  const expected = (label, key) => figure(label, count(Math.round(ahead[key])), range(ahead, key));
  const span = duration(ahead.within_seconds), order = now.intentions.map((each) => each.name);
  const first = Math.max(0, Math.min(nearest(now) - 2, HORIZONS.length - OFFERED));
  const staying = ahead.intentions.filter((each) => each.open >= 0.5);
  return card("Forecast", "Of the cases that are open now: the expected number, and its 80% interval.",
    h("p.legend", {}, HORIZONS.slice(first, first + OFFERED).map(([each]) =>
      h(each === within ? "a.tag.good" : "a.tag", { href: link("", { within: each }), "aria-current": each === within }, each))),
    h("div.expected", {},
      expected(`Finishing within ${span}`, "finishing"),
      ahead.missing_deadline_p90 > 0 && expected("Missing their deadline", "missing_deadline")),
    staying.length > 0 && table([`Still under way after ${span}`, "Expected", "80% interval"],
      staying.map((each) => [intention(each.name, order), count(Math.round(each.open)), h("span.range", {}, range(each, "open"))])));
}

export function outcomes({ outcomes }) {
  const total = outcomes.reduce((sum, each) => sum + each.cases, 0);
  return total >= 0.5 && card("Expected outcomes", "Of the cases under way that have not reached one yet.",
    table(["Outcome", "Cases", "Share"], outcomes.map(({ name, cases }) =>
      [name === "other" ? "None of these" : name, count(Math.round(cases)), percent(cases / total)])));
}

export function commitments({ service_levels: levels, rules }) {
  const listed = (level, number, status, tone) =>
    number ? h(`a.tag.${tone}`, { href: link("cases", { status, level: level.name }) }, count(number)) : "0";
  const kept = ({ met, missed }) =>
    met + missed ? [`${Math.floor((100 * met) / (met + missed))}%`, h("small", {}, `${count(missed)} of ${count(met + missed)} missed`)] : "–";
  return levels.length + rules.length > 0 && card(levels.length ? "Service levels" : "Rules", null,
    levels.length > 0 && table(["Level", "Running", "At risk", "Of those, overdue", "Met so far"], levels.map((each) =>
      [each.name, count(each.running), listed(each, each.at_risk + each.overdue, "at_risk", "warn"),
        listed(each, each.overdue, "overdue", "bad"), kept(each)])),
    rules.length > 0 && table(["Rule", "Times broken so far"], rules.map((each) => [each.name, count(each.broken)])));
}

/** As a figure among the totals. */
export function accuracy({ cases, cases_needed: needed, coverage, error_seconds: error }) {
  if (coverage == null) return figure("Accuracy lately", "Too early", `${count(cases)} of the ${needed} closed cases that it takes to tell`);
  return figure("Accuracy lately", `${duration(error)} off`,
    `on average, in the time left; ${percent(coverage)} of the 80% intervals held`);
}
