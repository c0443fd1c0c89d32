// The stored models and their scores, retraining, changes of champion, and the names of intentions.

import { request } from "../api.js";
import { button, card, figure, h, heading, table } from "../dom.js";
import { count, duration, intention, moment, percent, sentence } from "../words.js";

const day = (time) => new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });
const post = (path, body = {}) => request(`models/${path}`, { method: "POST", body });

export function modelsView(_, { act, redraw }) {
  /** The champion whose intentions are being renamed. It stays that one, even if another is promoted meanwhile. */
  let renaming = null;
  const rename = (model) => ((renaming = model), redraw());

  function names({ hash, intentions }) {
    const onsubmit = (event) => {
      event.preventDefault();
      const typed = [...event.target.querySelectorAll("input")].map((input, place) => [intentions[place], input.value.trim()]);
      const changed = typed.filter(([old, name]) => old !== name);
      act(async () => {
        if (changed.length) await post("rename", { champion: hash, names: Object.fromEntries(changed) });
        renaming = null;
      });
    };
    return card("Rename intentions", "Open cases, estimates and metrics take the new names at once. Roll back to undo it.",
      h("form.names", { onsubmit },
        intentions.map((name) => h("label", {}, intention(name, intentions), h("input", { defaultValue: name, required: true, maxlength: 200 }))),
        h("div.actions", {}, button("button", "Cancel", () => rename(null)), h("button.primary", {}, "Save names"))));
  }

  function buttonsOf(model, champion) {
    // The daemon refuses if the champion is no longer the one that the question named.
    const crown = (text, path) => button("button", text,
      () => act(() => post(path, { model: model.hash, champion: champion.hash }), `Give new cases to ${model.id}, in place of ${champion.id}?`));
    if (model.champion) return [button("button", "Rename intentions", () => rename(model)), button("button", "Retrain", () => act(() => post("retrain")))];
    return [
      button("button", "Compare", () => act(() => post("compare", { model: model.hash }))),
      model.previous ? crown("Roll back", "rollback") : crown("Promote", "promote")];
  }

  return {
    top: () => heading("Models", "New cases get the champion. An open case keeps the model that it began with."),
    load: () => request("models"),
    draw: ({ models, retraining, drifts, changes }) => [
      renaming && names(renaming),
      retrainingCard(retraining, drifts),
      models.map((each) => modelCard(each, buttonsOf(each, models[0]))),
      card("Changes of champion", null, table(["When", "From", "To", "Why"], changes.map((each) => [moment(each.at), each.from, each.to, sentence(each.why)]))),
    ],
  };
}

function retrainingCard({ words, requested, comparison, aside }, drifts) {
  const found = drifts.at(-1);
  return card("Retraining", requested ? "Requested." : words,
    found && [h("h3", {}, `Drift noticed on ${moment(found.at)}`), found.changes.map((change) => h("p", {}, change))],
    aside && verdict("Compared model", aside),
    comparison && verdict("Challenger", comparison));
}

const verdict = (rival, { cases, verdict, scores }) => [
  h("h3", {}, `${rival}, on ${count(cases)} cases: ${verdict}`),
  table(["Lower is better", "Champion", rival], Object.entries(scores).map(([name, each]) =>
    [label(name), score(name, each.champion), score(name, each.challenger)]))];

const label = (name) => sentence(name.replace(/_seconds$/, ""));

function modelCard({ id, hash, stored, champion, challenger, previous, intentions, states, training }, buttons) {
  const { held_out: scores = {}, method, cases, events, period } = training;
  return h("section.card.model", { key: hash },
    h("div.title", {}, h("h2", {}, id), champion && h("span.tag.good", {}, "Champion"), challenger && h("span.tag", {}, "Challenger"),
      previous && h("span.tag", {}, "Previous"), h("div.actions", {}, buttons)),
    h("p.legend", {}, intentions.map((name) => intention(name, intentions))),
    h("div.figures", {},
      stored && figure("Stored", day(stored), new Date(stored).toLocaleTimeString()),
      figure("Learned from", `${count(cases)} ${cases === 1 ? "case" : "cases"}`, `${count(events)} events${period ? `, ${period.map(day).join(" to ")}` : ""}`),
      figure("Method", method ?? "unknown"),
      figure("States", count(states), `in ${count(intentions.length)} ${intentions.length === 1 ? "intention" : "intentions"}`)),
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
