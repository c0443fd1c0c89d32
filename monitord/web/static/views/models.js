// The stored models and their scores, retraining, and changes of champion.

import { request } from "../api.js";
import { card, figure, h, heading, table } from "../dom.js";
import { count, duration, intention, moment, percent, sentence } from "../words.js";

export function modelsView(_, { act }) {
  const button = (text, path, body = {}, question = null) => h("button", {
    onclick: () => (!question || confirm(question)) && act(() => request(`models/${path}`, { method: "POST", body })),
  }, text);
  const crown = (text, path, model, body) => model && button(text, path, body, `Give new cases to ${model.id}?`);

  return {
    top: () => [heading("Models", "New cases get the champion. An open case keeps the model that it began with.")],
    load: () => request("models"),
    draw: ({ models, retraining, drifts, changes }) => [
      retrainingCard(retraining, drifts, [button("Retrain", "retrain"), crown("Roll back", "rollback", models.find((each) => each.previous))]),
      ...models.map((each) => modelCard(each, [button("Compare", "compare", { model: each.hash }), crown("Promote", "promote", each, { model: each.hash })])),
      card("Changes of champion", null, table(["When", "From", "To", "Why"], changes.map((each) => [moment(each.at), each.from, each.to, sentence(each.why)]))),
    ],
  };
}

function retrainingCard({ words, requested, comparison, aside }, drifts, buttons) {
  const found = drifts.at(-1);
  return card("Retraining", requested ? "Requested." : words,
    found && [h("h3", {}, `Drift noticed on ${moment(found.at)}`), found.changes.map((change) => h("p", {}, change))],
    aside && verdict("Compared model", aside),
    comparison && verdict("Challenger", comparison),
    h("div.actions", {}, buttons));
}

const verdict = (rival, { cases, verdict, scores }) => [
  h("h3", {}, `${rival}, on ${count(cases)} cases: ${verdict}`),
  table(["Lower is better", "Champion", rival], Object.entries(scores).map(([name, each]) =>
    [label(name), score(name, each.champion), score(name, each.challenger)]))];

const label = (name) => sentence(name.replace(/_seconds$/, ""));

function modelCard({ id, champion, challenger, previous, intentions, states, training }, buttons) {
  const { held_out: scores = {}, method, cases, events } = training;
  return h("section.card.model", {},
    h("div.title", {}, h("h2", {}, id), champion && h("span.tag.good", {}, "Champion"), challenger && h("span.tag", {}, "Challenger"),
      previous && h("span.tag", {}, "Previous"), !champion && h("div.actions", {}, buttons)),
    h("p.legend", {}, intentions.map((name) => intention(name, intentions))),
    h("div.figures", {},
      figure("Method", method ?? "unknown"), figure("Learned from", `${count(cases)} cases`, `${count(events)} events`),
      figure("States", count(states), `in ${count(intentions.length)} intentions`)),
    Object.keys(scores).length > 0 && [
      h("h3", {}, "On cases held out from training"),
      h("div.figures", {}, Object.entries(scores).map(([name, value]) => figure(label(name), score(name, value))))]);
}

function score(name, value) {
  if (typeof value !== "number") return JSON.stringify(value);
  if (name === "surprise") return `${value.toFixed(2)} nats`;
  if (name.endsWith("_seconds")) return duration(value);
  return /accuracy|coverage|share|rate$/.test(name) ? percent(value) : count(value);
}
