// Shows the view that the address names, and keeps it fresh.
//
// A view is a function of the route and of `{ refresh, redraw, act }`. It returns `load`, which fetches, and `draw`,
// which turns that into elements. Its `top`, if it has one, is drawn even while there is nothing loaded to give it.

import { link, request, route } from "./api.js";
import { button, empty, h } from "./dom.js";
import { signIn, signOut, themeSwitch } from "./session.js";
import { render } from "./vendor/preact.js";
import { alertsView } from "./views/alerts.js";
import { caseView } from "./views/case.js";
import { casesView } from "./views/cases.js";
import { fleetView } from "./views/fleet.js";
import { modelsView } from "./views/models.js";
import { overview } from "./views/overview.js";
import { patternsView } from "./views/patterns.js";
import { moment } from "./words.js";

const REFRESH_MS = 2000;
const PATIENCE_MS = 3000;
const VIEWS = new Map([
  ["", overview],
  ["cases", casesView],
  ["case", caseView],
  ["fleet", fleetView],
  ["alerts", alertsView],
  ["patterns", patternsView],
  ["models", modelsView],
]);
/** Each is a path, its name, and optionally the processes that have it. */
const TABS = [["", "Overview"], ["fleet", "Fleet", (process) => process.machines], ["cases", "Cases"], ["alerts", "Alerts"], ["patterns", "Patterns"], ["models", "Models"]];
const TROUBLES = { 400: "That cannot be shown", 403: "Not allowed", 404: "Not found", 503: "Waiting for the daemon" };

let processes = [];
/** All that belongs to the present address. Another address begins with nothing, so nothing of the old one can show. */
let visit = {};

function open() {
  clearTimeout(visit.timer);
  const mine = (visit = { number: (visit.number ?? 0) + 1, turn: 0, place: history.state?.place ?? 0 });
  const whileOpen = (work) => (...given) => visit === mine && work(...given);
  mine.tools = { refresh: whileOpen(refresh), redraw: whileOpen(draw), act: whileOpen(act) };
  draw();
  refresh();
}

async function refresh() {
  const mine = visit, turn = ++mine.turn, isCurrent = () => visit === mine && turn === mine.turn;
  clearTimeout(mine.timer);
  mine.timer = setTimeout(() => (Object.assign(mine, { slow: true }), draw()), PATIENCE_MS);
  let found;
  try {
    if (!mine.view) await mount(mine, isCurrent);
    found = { data: await mine.view.load(), loaded: new Date(), error: null };
  } catch (error) {
    found = [400, 401, 403, 404].includes(error.status) ? { error, data: undefined } : { error };
  }
  if (!isCurrent()) return;
  clearTimeout(mine.timer);
  Object.assign(mine, found, { slow: false });
  draw();
  if (found.error?.status !== 401) mine.timer = setTimeout(() => document.hidden || refresh(), REFRESH_MS);
}

async function mount(mine, isCurrent) {
  ({ processes } = await request("processes"));
  if (!isCurrent()) return;
  const { view, id, query } = route(), path = id ? `${view}/${encodeURIComponent(id)}` : view;
  if (!query.process) history.replaceState(history.state, "", link(path, { ...query, process: processes[0].process }));
  mine.view = (VIEWS.get(view) ?? overview)(route(), mine.tools);
}

/** Runs what a button asks for, after the user's yes to a `question`. One thing at a time. */
async function act(work, question) {
  const mine = visit;
  if (mine.acting || (question && !confirm(question))) return;
  Object.assign(mine, { acting: true, failure: null });
  draw();
  try {
    await work();
  } catch (error) {
    mine.failure = error.status ? `That failed: ${error.message}` : `${error.message}, so that may not have been done.`;
  }
  await mine.tools.refresh();
  mine.acting = false;
  draw();
}

function draw() {
  const { number, view, data, error, acting, place } = visit;
  const content = error?.status === 401 ? signIn(open) : [
    view?.top?.(data),
    data !== undefined
      ? view.draw(data)
      : h("section.card", {}, error ? empty(TROUBLES[error.status] ?? "Something went wrong", error.message) : empty("Loading")),
  ];
  render([banner(), h("div.notices", {}, notices()), h("main", { key: number, "aria-busy": !!acting }, content)], document.body);
  if (data !== undefined && place != null) {
    scrollTo(0, place);
    visit.place = null;
  }
}

function banner() {
  const { view, query } = route(), tab = view === "case" ? "cases" : view, state = pulse();
  const chosen = processes.find((each) => each.process === query.process);
  const onchange = (event) => (location.hash = link(TABS.some(([path]) => path === tab) ? tab : "", { process: event.target.value }));
  return h("header", {},
    h("span.brand", {}, h("img", { src: "static/icon.svg", alt: "", width: 24, height: 24 }), "monitord"),
    h("nav", { "aria-label": "Views" }, TABS.filter(([, , has]) => !has || (chosen && has(chosen))).map(([path, name]) =>
      h("a", { key: path, href: link(path), "aria-current": path === tab ? "page" : null }, name))),
    h(state === "Live" ? "span.live" : "span", { id: "pulse", role: "status" }, state),
    processes.length > 0 && h("select", { id: "process", "aria-label": "Process", value: query.process, onchange },
      processes.map(({ process }) => h("option", { value: process }, process))),
    themeSwitch(draw), signOut(open));
}

function pulse() {
  const { error, slow, loaded } = visit;
  if (error?.status === 401) return "Signed out";
  if (error && !error.status) return "Offline";
  if (slow || error?.status >= 500) return "Waiting";
  return loaded || error ? "Live" : "Connecting";
}

function notices() {
  const { error, slow, data, loaded, failure } = visit;
  const why = error?.message ?? (slow && `The daemon at ${location.host} is slow to answer`);
  return [
    why && data !== undefined && h("p", { id: "notice", role: "alert" }, `${why}. What you see is as of ${moment(loaded)}. Trying again.`),
    failure && h("p.failure", { role: "alert" }, failure, button("button", "Dismiss", () => ((visit.failure = null), draw()))),
  ];
}

// The browser would restore the place before the view has loaded.
history.scrollRestoration = "manual";
const keepPlace = () => visit.place == null && history.replaceState({ place: scrollY }, "");
addEventListener("scrollend", keepPlace);
addEventListener("click", keepPlace, true);
addEventListener("hashchange", open);
addEventListener("storage", open);
document.addEventListener("visibilitychange", () => document.hidden || visit.error?.status === 401 || refresh());
open();
