// The open cases: searched, narrowed, sorted and paged by the daemon.

import { link, request, send } from "../api.js";
import { button, empty, h, heading, steadyList, table } from "../dom.js";
import { caseLink, chance, count, duration, expectedEnd, finished, hasFinished, intention, kind, moment, remaining, sentence } from "../words.js";

const STATUSES = new Map([
  ["", "All open"], ["under_way", "Under way"], ["stalled", "Stalled"], ["at_risk", "At risk or overdue"],
  ["overdue", "Overdue"], ["deviated", "Has deviated"], ["finished", "Probably finished"],
]);
const SORTS = new Map([["risk", "Most at risk"], ["recent", "Heard last"], ["oldest", "Oldest"], ["remaining", "Longest to go"]]);
const FILTERS = new Map([["status", "Status"], ["intention", "Intention"], ["step", "Last step"], ["level", "Service level"]]);
const PAGE = 100;

export function casesView({ query: given }, { refresh, redraw, act }) {
  const query = { sort: "risk", ...given, status: given.status === "open" ? "" : given.status };
  const steady = steadyList((each) => each.case), filled = new Set();
  let drawn;

  function change(changes) {
    Object.assign(query, { offset: 0 }, changes);
    history.replaceState(history.state, "", link("cases", query));
    redraw();
    return refresh();
  }

  async function load() {
    const asked = { ...query };
    const [found, { intentions }] = await Promise.all([request("cases", { query: { ...asked, limit: PAGE } }), request("overview")]);
    return { ...found, asked, order: intentions.map((each) => each.name) };
  }

  function select(name, label, choices) {
    const value = query[name] ?? "", all = choices.has(value) ? [...choices] : [...choices, [value, value]];
    return h("select", { key: name, "aria-label": label, value, onchange: (event) => change({ [name]: event.target.value }) },
      all.map(([value, text]) => h("option", { key: value, value }, text)));
  }

  const inForce = () => [...FILTERS].filter(([name]) => query[name]);
  const chip = ([name, label]) =>
    button("button.chip", [h("span", {}, `${label}: `), name === "status" ? STATUSES.get(query.status) ?? query.status : query[name]],
      () => change({ [name]: "" }), { key: name, title: "Remove this filter" });
  const clear = () => change(Object.fromEntries(inForce().map(([name]) => [name, ""])));

  const top = ({ order = [], levels = [] } = {}) => [
    heading("Cases"),
    h("div.filters.of-cases", {},
      h("input", { type: "search", placeholder: "Search case ids", "aria-label": "Search", value: query.search ?? "", oninput: (event) => change({ search: event.target.value }) }),
      select("status", "Status", STATUSES),
      select("intention", "Intention", anyOf("Any intention", order)),
      levels.length > 0 && select("level", "Service level", anyOf("Any service level", levels)),
      select("sort", "Sort", SORTS)),
    inForce().length > 0 && h("div.chips", {}, inForce().map(chip)),
  ];

  function draw(found) {
    const { cases, matches, asked } = found;
    // Only the answer to the new wishes may reorder the list: until it comes, the old one is drawn.
    if (drawn !== (drawn = JSON.stringify(asked))) steady.release();
    const rows = steady.rows(cases);
    if (!rows.length && !matches) {
      return h("section.card", {}, inForce().length
        ? empty("No case matches", button("button", "Remove the filters", clear))
        : asked.search?.trim() ? empty("No case matches", "A closed case is found by its whole id.") : empty("No open cases", "They appear here as soon as events arrive."));
    }
    // A column stays once it has had a value, so that the table keeps its shape.
    const all = columns(found);
    for (const { key, has } of all) if (rows.some(({ item }) => has(item))) filled.add(key);
    const shown = all.filter(({ key }) => filled.has(key));
    const turn = (offset) => change({ offset }).then(() => scrollTo(0, 0));
    return h("section.card.cases", {},
      h("div.toolbar", {}, pager(found, turn), exporter(found, act)),
      table(shown.map((each) => each.title), rows.map(({ key, gone, item }) => ({ key, gone, cells: shown.map(({ has, cell }) => has(item) ? cell(item) : null) })), steady.mark),
      matches > PAGE && h("div.toolbar", {}, pager(found, turn)));
  }

  return { top, load, draw };
}

const anyOf = (any, names) => new Map([["", any], ...names.map((name) => [name, name])]);

function pager({ cases, matches, most_listed: most, asked }, turn) {
  const offset = Number(asked.offset ?? 0), last = Math.max(Math.ceil(Math.min(matches, most) / PAGE) - 1, 0) * PAGE;
  const range = cases.length === matches ? `${count(matches)} ${matches === 1 ? "case" : "cases"}`
    : cases.length ? `${count(offset + 1)} to ${count(offset + cases.length)} of ${count(matches)}` : `This page is beyond the last of ${count(matches)}`;
  return h("div.pager", {},
    h("p.note", {}, range, offset >= last && matches > most && ". Narrow the list to see the others."),
    (offset > 0 || last > 0) && [
      button("button", "Previous", () => turn(Math.min(Math.max(offset - PAGE, 0), last)), { disabled: !offset }),
      button("button", "Next", () => turn(Math.min(offset + PAGE, last)), { disabled: offset >= last }),
    ]);
}

function exporter({ matches, most_listed: most, asked }, act) {
  if (matches > most) return h("p.note", {}, `A CSV holds at most ${count(most)} cases. Narrow the list to download it.`);
  return button("button", "Download CSV", () => act(async () => {
    // A plain link could not carry the token.
    const response = await send("cases.csv", { query: { ...asked, offset: 0 }, seconds: 120 });
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: `${asked.process ?? "open"}-cases.csv` }).click();
    URL.revokeObjectURL(href);
  }));
}

const isClosed = (each) => each.trigger === "close";
const isOverdue = (each) => new Date(each.deadline) < new Date(each.time);
const isGoing = (each) => !isClosed(each) && !hasFinished(each);

function columns({ order, labels }) {
  const column = (title, has, cell, key = title) => ({ key, title, has, cell });
  const ago = (each) => each.silent_seconds != null && `${duration(each.silent_seconds)} ago`;
  return [
    column("Case", () => true, (each) => caseLink(each.case)),
    ...labels.map((name) => column(sentence(name), (each) => each[name], (each) => each[name], `label ${name}`)),
    column("Intention", () => true, (each) => [intention(each.intention, order), h("small", {}, `${chance(each.confidence)} sure`)]),
    column("Last event", () => true, (each) => [each.observed, h(each.observed ? "small" : "span", {}, [`event ${count(each.index)}`, ago(each)].filter(Boolean).join(", "))]),
    column("Elapsed", (each) => each.elapsed_seconds != null, (each) => h("span.whole", {}, duration(each.elapsed_seconds))),
    column("Remaining", (each) => isGoing(each) && each.remaining_seconds != null, (each) => h("div.whole", {}, remaining(each))),
    column("Expected end", (each) => isGoing(each) && each.expected_end, (each) => h("span.whole", {}, expectedEnd(each))),
    column("Changes in", (each) => !isClosed(each) && each.mode_remaining_seconds != null, (each) => duration(each.mode_remaining_seconds)),
    column("Deadline risk", (each) => isGoing(each) && each.deadline, (each) =>
      h("div", { title: `Due ${moment(each.deadline)}` }, isOverdue(each) ? "Overdue" : chance(each.deadline_risk), h("small", {}, each.service_level))),
    column("Outcome", (each) => each.outcome, (each) =>
      [each.outcome, h("small", {}, each.outcome_probability === 1 ? "certain" : `${chance(each.outcome_probability)} likely`)]),
    column("Score", (each) => each.deviation_score != null, (each) => h("span", { title: "The case's largest surprise so far" }, each.deviation_score.toFixed(1))),
    column("Now", (each) => !isGoing(each) || each.deviation, (each) => h("div.tags", {},
      isClosed(each) ? h("span.tag", {}, "Closed") : hasFinished(each) && h("span.tag", { title: finished(each) }, "Probably finished"),
      each.deviation && h("span", { title: each.reason }, kind(each.deviation)), each.suspects && h("small", {}, each.suspects))),
  ];
}
