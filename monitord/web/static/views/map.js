// The live map: the intentions, and beside them the steps of the one that is open.

import { link } from "../api.js";
import { button, card, h, steadyList } from "../dom.js";
import { graph } from "../graph.js";
import { colour, count, duration, intention, percent } from "../words.js";

const NARROW = matchMedia("(max-width: 720px)").matches;
const INTENTION = { width: NARROW ? 160 : 232, height: 60 };
const STEP = { width: NARROW ? 215 : 250, height: 62 };
const EXIT = { width: NARROW ? 100 : 140, height: 40 };
const MOST_BOTTLENECKS = 3;
const MOST_OTHERS = 12;

const cases = (number) => `${count(number)} ${number === 1 ? "case" : "cases"}`;
const listOf = (query) => link("cases", { ...query, status: "under_way" });
const own = (counts, name) => (Object.hasOwn(counts, name) ? counts[name] : 0);

/** Returns a function that draws the map. It remembers the open intention, so that Back returns to it. */
export function processMap(redraw) {
  const drawIntentions = graph(), drawSteps = graph(), others = steadyList((step) => step.name);
  const panel = { current: null };
  let opened = sessionStorage.getItem(location.hash);

  function open(name) {
    sessionStorage.setItem(location.hash, (opened = name));
    others.release();
    redraw();
    panel.current.focus({ preventScroll: true });
    panel.current.firstChild.scrollIntoView({ block: "nearest" });
  }

  function intentions(map, order, hasSteps) {
    const most = Math.max(1, ...map.intentions.map((each) => each.cases));
    return drawIntentions("Intentions", map.intentions.map(({ name, cases }) => {
      const slow = stepsIn(map, name).some((step) => step.slow), tag = slow ? "node.slow" : "node";
      const content = face(name, cases, cases / most, slow && "Bottleneck");
      const attributes = { key: name, title: name, style: { "--colour": colour(name, order) } };
      return {
        id: name, ...INTENTION,
        content: hasSteps
          ? button(`button.${tag}`, content, () => open(name), { ...attributes, "aria-expanded": name === opened, "aria-controls": "steps" })
          : h(`a.${tag}`, { ...attributes, href: listOf({ intention: name }) }, content),
      };
    }), map.flows);
  }

  function steps(map, order) {
    const { name, steps: drawn, flows, exits, cases: total } = map.intentions.find((each) => each.name === opened);
    const held = stepsIn(map, name), most = Math.max(1, ...held.map((step) => step.here));
    const onward = order.filter((each) => exits.some((exit) => exit.target === each));
    const nodes = [
      ...drawn.map((each) => ({
        id: `step ${each}`, ...STEP, content: stepNode(held.find((step) => step.name === each) ?? { name: each, here: 0 }, name, most),
      })),
      ...onward.map((each) => ({
        id: `exit ${each}`, ...EXIT,
        content: button("button.exit", intention(each, order), () => open(each), { key: each, title: each, "aria-label": `On to ${each}` }),
      })),
    ];
    const between = (kind) => (flow) => ({ ...flow, source: `step ${flow.source}`, target: `${kind} ${flow.target}` });
    const rare = held.filter((step) => !drawn.includes(step.name)), rows = others.rows(rare.slice(0, MOST_OTHERS));
    const unlisted = rare.slice(MOST_OTHERS).reduce((sum, step) => sum + step.here, 0);
    const attributes = { id: "steps", ref: panel, tabindex: -1, "aria-label": `Steps of ${name}`, style: { "--colour": colour(name, order) } };
    return h("section.steps", attributes,
      h("div.title", {}, h("h3", {}, intention(name, order)), h("a.case", { href: listOf({ intention: name }) }, cases(total))),
      nodes.length > 0 && drawSteps("Steps", nodes, [...flows.map(between("step")), ...exits.map(between("exit"))]),
      rows.length > 0 && h("p.note", {}, "Rarer steps that hold cases now"),
      h("ul.rare", others.mark, rows.map(({ key, item, gone }) => h("li", { key }, stepNode(gone ? { name: key, here: 0 } : item, name, most)))),
      unlisted > 0 && h("p.note", {}, `${cases(unlisted)} more, at other steps`));
  }

  return (map) => {
    const order = map.intentions.map((each) => each.name), hasSteps = map.intentions.some((each) => each.steps.length);
    if (!order.includes(opened)) opened = mostPressing(map);
    const note = hasSteps
      ? "Cases under way, by their last step. Open an intention to see its steps, and a step to list its cases."
      : "Cases under way, by what they are doing now. Open one to list its cases.";
    return card("Where cases are now", note, map.timed && verdict(map),
      h("div.map", {}, intentions(map, order, hasSteps), hasSteps && steps(map, order)));
  };
}

/** Those that hold cases of this intention, the slow ones first. Waits are judged over all of a step's cases. */
const stepsIn = (map, name) => map.steps
  .map((step) => ({ ...step, here: own(step.by_intention, name), slow: step.bottleneck && own(step.long_waits_by_intention, name) > 0 }))
  .filter((step) => step.here > 0)
  .sort((one, other) => other.slow - one.slow || other.here - one.here);

/** The intention with the worst bottleneck, or else with the most cases. */
function mostPressing(map) {
  const worst = map.steps.find((step) => step.bottleneck);
  const weight = (each) => (worst ? own(worst.long_waits_by_intention, each.name) : each.cases);
  return map.intentions.reduce((best, each) => (weight(each) > weight(best) ? each : best)).name;
}

const face = (name, number, share, note) => [
  h("span.name", {}, name), h("b", {}, count(number)), h("small", {}, note), h("i", { style: { width: percent(share) } }),
];

function stepNode(step, name, most) {
  const usually = step.usual_wait_seconds != null ? `, usually ${duration(step.usual_wait_seconds)}` : "";
  const whose = step.cases > step.here ? ` (of ${count(step.cases)})` : "";
  const note = step.wait_seconds != null && `Waited ${duration(step.wait_seconds)}${usually}${whose}`;
  const content = face(step.name ?? "Unknown activities", step.here, step.here / most, note);
  if (step.name == null) return h("div.node", {}, content);
  const title = [
    step.name,
    step.cases > step.here && "Its waits are taken over all intentions.",
    step.long_wait_seconds != null && longWaits(step),
  ].filter(Boolean).join("\n");
  const tag = step.slow ? "a.node.slow" : step.here ? "a.node" : "a.node.idle";
  return h(tag, { href: listOf({ step: step.name, intention: name }), title }, content);
}

const longWaits = (step) =>
  `${count(step.long_waits)} of the ${cases(step.cases)} there${Object.keys(step.by_intention).length > 1 ? ", in any intention," : ""} ` +
  `have waited over ${duration(step.long_wait_seconds)}; usually 1 in 10 has.`;

function verdict(map) {
  const slow = map.steps.filter((step) => step.bottleneck);
  if (!slow.length) {
    return h("div.verdict", {}, h("p", {}, h("b", {}, "No bottleneck. "),
      map.cases ? "No step has clearly more long waits than usual." : "No case is under way."));
  }
  return h("div.verdict.slow", {},
    slow.slice(0, MOST_BOTTLENECKS).map((step) => h("p", { key: step.name },
      h("a", { href: listOf({ step: step.name }) }, h("b", {}, `Work is piling up after ${step.name}.`)), " ", longWaits(step))),
    slow.length > MOST_BOTTLENECKS && h("p", {}, `The map marks ${slow.length - MOST_BOTTLENECKS} more.`));
}
