// The open cases: searched, narrowed and sorted by the daemon, which sends only the first.

import { link, request } from "../api.js";
import { empty, h, heading, table } from "../dom.js";
import { caseLink, chance, count, duration, expectedEnd, finished, hasFinished, intention, kind, percent, remaining } from "../words.js";

const STATUSES = [["open", "All open"], ["stalled", "Stalled"], ["at_risk", "At risk"], ["deviated", "Has deviated"], ["finished", "Probably finished"]];
const SORTS = [["risk", "Most at risk"], ["recent", "Heard last"], ["oldest", "Oldest"], ["remaining", "Longest to go"]];
const LIMIT = 100;

export function casesView({ query: given }, { refresh }) {
  const query = { status: "open", sort: "risk", ...given };
  const change = (name) => (event) => {
    query[name] = event.target.value;
    history.replaceState(null, "", link("cases", query));
    refresh();
  };
  const select = (name, choices) =>
    h("select", { "aria-label": name, value: query[name] ?? "", onchange: change(name) }, choices.map(([value, text]) => h("option", { value }, text)));

  return {
    top: ([, now] = []) => [heading("Cases"), h("div.filters", {},
      h("input", { type: "search", placeholder: "Search case ids", "aria-label": "search", value: query.search, oninput: change("search") }),
      select("intention", [["", "Any intention"], ...(now?.intentions ?? []).map(({ name }) => [name, name])]), select("status", STATUSES), select("sort", SORTS))],
    load: () => Promise.all([request("cases", { query: { ...query, limit: LIMIT } }), request("overview")]),
    draw([{ cases, matches }, now]) {
      const order = now.intentions.map((each) => each.name);
      return [h("section.card", {}, cases.length ? list(cases, matches, order) : nothing(query.search))];
    },
  };
}

const nothing = (search) =>
  empty("No open case matches", search && ["A closed case opens by its exact id: ", caseLink(search)]);

const list = (cases, matches, order) => [
  h("p.note", {}, `${count(cases.length)} of ${count(matches)}`),
  table(["Case", "Intention", "Last event", "Elapsed", "Remaining", "Expected end", "Deadline risk", "Score", "Now"], cases.map((each) => [
    caseLink(each.case),
    [intention(each.intention, order), h("small", {}, `${percent(each.confidence)} sure`)],
    [each.observed, h("small", {}, `event ${count(each.index)}${each.silent_seconds == null ? "" : `, ${duration(each.silent_seconds)} ago`}`)],
    duration(each.elapsed_seconds), remaining(each),
    hasFinished(each) ? h("span.tag", { title: finished(each) }, "Probably finished") : expectedEnd(each),
    chance(each.deadline_risk), each.deviation_score?.toFixed(1),
    each.deviation && h("span", { title: each.reason }, kind(each.deviation)),
  ])),
];
