// Every machine, the worst first. The daemon counts them all, and sends only the first.

import { link, request } from "../api.js";
import { button, empty, figure, h, heading, steadyList, table } from "../dom.js";
import { caseLink, colour, count, duration, intention, kind, remaining, sentence } from "../words.js";
import { suspects } from "./machine.js";

const [FIRST, MOST] = [50, 1000];

export function fleetView({ query: given }, { refresh }) {
  const query = { ...given }, list = steadyList((each) => each.case);
  let limit = FIRST, asked;
  function change(name, value) {
    query[name] = value;
    history.replaceState(null, "", link("fleet", query));
    refresh();
  }
  const choice = (name, text, number) => h("button.choice",
    { key: name, type: "button", "aria-pressed": (query.condition ?? "") === name, onclick: () => change("condition", name) }, text, h("b", {}, count(number)));

  return {
    top: ([fleet] = []) => [
      heading("Fleet"),
      fleet && summary(fleet),
      h("div.filters.fleet-filters", { key: "filters" },
        h("input", { type: "search", placeholder: "Search machines", "aria-label": "search", value: query.search, oninput: (event) => change("search", event.target.value) }),
        fleet && [choice("", "All", fleet.open), kindsOf(fleet, query.condition).map((name) => choice(name, sentence(name), fleet.conditions[name] ?? 0))]),
    ],
    load: () => Promise.all([request("machines", { query: { ...query, limit } }), JSON.stringify([query, limit])]),
    draw([{ machines, matches, open, modes }, question]) {
      if (question !== asked) list.release();
      asked = question;
      if (!machines.length) return h("section.card", {}, open ? empty("No machine matches") : empty("No machines yet", "A machine appears with its first reading."));
      const wears = machines.some((each) => each.remaining_seconds != null), order = modes.map((each) => each.name);
      const stays = !wears && machines.some((each) => each.mode_remaining_seconds != null), named = !wears && machines.length === matches;
      const headers = ["Machine", "Conditions", "Suspects", "Mode", "Anomaly score", "Last heard", wears ? "Time left" : stays && "Left in mode"].filter(Boolean);
      return h("section.card.fleet", {},
        h("p.note", {}, `${count(machines.length)} of ${count(matches)}: those with a condition first, and the others by ${wears ? "time left" : named ? "name" : "score"}. A score of 1 is the limit of normal. Modes and times left are as of the last reading.`),
        table(headers, list.rows(named ? machines.toSorted(soundByName) : machines).map((row) =>
          ({ ...row, cells: cells(row.item, order, wears).slice(0, headers.length) })), list.mark),
        machines.length < matches && limit < MOST && button("button", "Show more", () => ((limit = Math.min(4 * limit, MOST)), refresh())));
    },
  };
}

/** The scores of sound machines are noise, by which their rows would hop about. */
const soundByName = (one, other) =>
  one.conditions.length || other.conditions.length ? other.rank - one.rank : one.case.localeCompare(other.case, "en", { numeric: true });

/** The usual ones keep their places while conditions come and go. */
const kindsOf = ({ conditions }, chosen) =>
  [...new Set(["stalled", "out_of_range", "unexpected_reading", "frozen", "missing", ...Object.keys(conditions).sort(), chosen])].filter(Boolean);

function summary({ open, troubled, conditions, modes, suspects: blamed }) {
  const order = modes.map((each) => each.name), used = modes.filter((each) => each.machines), silent = conditions.stalled ?? 0;
  const sensors = Object.entries(blamed).sort(([one, few], [other, more]) => more - few || one.localeCompare(other));
  return h("div.fleet-summary", { key: "summary" },
    h(troubled ? "div.bad" : "div", {}, figure("With a condition", count(troubled), `of ${count(open)} ${open === 1 ? "machine" : "machines"}${silent ? `; ${count(silent)} silent` : ""}`)),
    h("div.figure.suspected", {}, h("span", {}, "Suspects, and on how many machines"),
      h("div.tags", {}, suspects(sensors.map(([name, number]) => `${name} · ${count(number)}`)), !sensors.length && h("small", {}, "None"))),
    h("div.figure", {}, h("span", {}, silent ? "Modes, without the silent" : "Modes"),
      h("div.shares", {}, used.map((each) => h("i", { key: each.name, style: { flexGrow: each.machines, background: colour(each.name, order) } }))),
      h("p.legend", {}, modes.map((each) => h("span", { key: each.name }, intention(each.name, order), " ", h("b", {}, count(each.machines)))))));
}

function cells(machine, order, wears) {
  const { conditions, anomaly_score: score } = machine, names = machine.suspects?.split(",") ?? [], silent = conditions.includes("stalled");
  return [
    caseLink(machine.case),
    h("div.tags", {}, conditions.length ? conditions.map(kind) : h("span.tag.good", {}, "None")),
    names.length > 0 && h("div.tags", {}, suspects(names)),
    silent ? h("span.note", {}, "Not known") : intention(machine.intention, order),
    score != null && h(score >= 1 ? "div.score.over" : "div.score", {},
      h("i", { style: { "--share": `${Math.min(score / 2, 1) * 100}%` } }), score < 100 ? (Math.floor(score * 100) / 100).toFixed(2) : count(Math.round(score))),
    machine.silent_seconds == null ? `event ${count(machine.index)}` : machine.silent_seconds < 1 ? "just now" : `${duration(machine.silent_seconds)} ago`,
    wears ? remaining(machine) : duration(silent ? null : machine.mode_remaining_seconds),
  ];
}
