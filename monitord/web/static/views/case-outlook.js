// What lies ahead of a case, and why its estimates are what they are.

import { card, h } from "../dom.js";
import { chance, count, duration, hasFinished, moment } from "../words.js";

const STEPS_SHOWN = 12;

export function outlookCards({ now, attributes }, { deadlines, next_steps: steps, path, remaining, outcomes }) {
  const cards = [
    now.trigger !== "close" && deadlines.length > 0 && card("Deadlines", null, h("ul.rows.deadlines", {}, deadlines.map((each) => deadline(each, now)))),
    steps.length > 0 && card("What comes next", hasFinished(now) ? "If it goes on, though it has probably finished." : "If the case goes on.",
      h("ul.bars.next", {}, steps.map(nextStep)), path && wayToTheEnd(path)),
    remaining && card("Why this time remaining", null,
      factors(remaining.usual_seconds, remaining.seconds, remaining.factors.map((each) => [each.reason, each.seconds]), duration, duration)),
    outcomes.length > 0 && card("Outcome", null, outcome(outcomes)),
    Object.keys(attributes).length > 0 && card("Attributes", "The latest values of those that the model and the settings read.",
      h("dl.attributes", {}, Object.entries(attributes).map(([name, value]) =>
        h("div", { key: name }, h("dt", {}, name), h("dd", {}, value ?? h("small", {}, "not known")))))),
  ].filter(Boolean);
  return cards.length > 0 && h("div.pair.outlook", {}, cards);
}

function deadline({ service_level: name, deadline: due, risk, at_risk: atRisk, overdue }, now) {
  const left = (new Date(due) - new Date(now.time)) / 1000;
  return h("li", { key: name },
    h("div", {}, h("b", {}, name ?? "Its own deadline"),
      h("small", {}, `${moment(due)} · ${left < 0 ? `${duration(-left)} ago` : `in ${duration(left)}`}`)),
    overdue ? h("span.tag.bad", {}, "Missed")
      : risk != null && h(atRisk ? "span.tag.warn" : "span.tag", {}, `${atRisk ? "At risk: " : ""}${chance(risk)} chance of missing it`));
}

const bar = (share, tone = "") => h("span.bar", {}, h("i", { class: tone, style: { width: `${100 * share}%` } }));

const nextStep = (step) => h("li", { key: step.activity },
  h("div", {}, step.activity,
    step.seconds != null && h("small", {}, `in ${duration(step.seconds)} (${duration(step.seconds_p10)} to ${duration(step.seconds_p90)})`)),
  bar(step.probability), h("b", {}, chance(step.probability)));

const wayToTheEnd = ({ probability, steps }) => [
  h("h3", {}, `The likeliest way to the end (${probability < 0.005 ? "under 1%" : chance(probability)})`),
  h("ol.way", {}, steps.slice(0, STEPS_SHOWN).map((each) => h("li", {}, each.activity)),
    steps.length > STEPS_SHOWN && h("li", {}, `and ${count(steps.length - STEPS_SHOWN)} more`)),
];

/** The `effects`, each a reason and an amount, lead from what is `usual` to this case's `value`. */
function factors(usual, value, effects, inWords, changeInWords) {
  const most = Math.max(...effects.map(([, amount]) => Math.abs(amount)));
  const total = (name, amount) => h("li.total", {}, h("div", {}, name), h("b", {}, inWords(amount)));
  return h("ul.bars.factors", {},
    total("A usual case", usual),
    effects.map(([reason, amount]) => h("li", {}, h("div", {}, reason), bar(Math.abs(amount) / most, amount < 0 ? "less" : "more"),
      h("b", {}, `${amount < 0 ? "−" : "+"}${changeInWords(Math.abs(amount))}`))),
    total("This case", value));
}

const points = (share) => `${+(100 * share).toFixed(1)} pt`;

const outcome = (outcomes) => outcomes.toSorted((a, b) => b.probability - a.probability).map((each) =>
  h("details.outcome", { key: each.name },
    h("summary", {}, h("div", {}, each.name), bar(each.probability), h("b", {}, chance(each.probability))),
    each.usual_probability == null
      ? h("p.note", {}, "There are no factors to show.")
      : factors(each.usual_probability, each.probability, each.factors.map(({ reason, probability }) => [reason, probability]), chance, points)));
