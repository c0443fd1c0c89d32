// The stored models and their scores.

import { request } from "./api.js";
import { figure, h, heading } from "./dom.js";
import { count, duration, intention, percent, sentence } from "./words.js";

export const modelsView = () => ({
  top: [heading("Models", "New cases get the champion. An open case keeps the model that it began with.")],
  load: () => request("models"),
  draw: ({ models }) => models.map(modelCard),
});

function modelCard({ id, champion, intentions, states, training }) {
  const { held_out: scores = {}, method, cases, events } = training;
  return h("section.card.model", {},
    h("div.title", {}, h("h2", {}, id), champion && h("span.tag.good", {}, "Champion")),
    h("p.legend", {}, intentions.map((name) => intention(name, intentions))),
    h("div.figures", {},
      figure("Method", method ?? "unknown"), figure("Learned from", `${count(cases)} cases`, `${count(events)} events`),
      figure("States", count(states), `in ${count(intentions.length)} intentions`)),
    Object.keys(scores).length > 0 && [
      h("h3", {}, "On cases held out from training"),
      h("div.figures", {}, Object.entries(scores).map(([name, value]) => figure(sentence(name.replace(/_seconds$/, "")), score(name, value))))]);
}

function score(name, value) {
  if (typeof value !== "number") return JSON.stringify(value);
  if (name.endsWith("_seconds")) return duration(value);
  return /accuracy|coverage|share|rate$/.test(name) ? percent(value) : count(value);
}
