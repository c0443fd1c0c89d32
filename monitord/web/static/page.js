// Shows the view that the address names, and keeps it fresh.
//
// A view is a function of the route. It returns `load`, which fetches, `draw`, which turns that into elements,
// and optionally a `top` that is drawn once, so that refreshing never disturbs typing.

import { link, request, route } from "./api.js";
import { caseView } from "./case.js";
import { casesView } from "./cases.js";
import { empty, h } from "./dom.js";
import { modelsView } from "./models.js";
import { overview } from "./overview.js";
import { patternsView } from "./patterns.js";

const REFRESH_MS = 2000;
const VIEWS = new Map([
  ["", overview], ["cases", casesView], ["case", caseView], ["patterns", patternsView], ["models", modelsView],
]);
const TABS = [["", "Overview"], ["cases", "Cases"], ["patterns", "Patterns"], ["models", "Models"]];
const TROUBLES = { 403: "Not allowed", 404: "Not found", 503: "Waiting for the daemon" };
const [main, nav, pulse, notice, switcher] =
  ["main", "nav", "#pulse", "#notice", "#process"].map((selector) => document.querySelector(selector));
let timer, turn = 0, pressing = false;

function tell(text) {
  notice.hidden = !text;
  notice.textContent = text;
}

function beat(text) {
  if (pulse.textContent !== text) pulse.textContent = text;
  pulse.classList.toggle("live", text === "Live");
}

function askForToken() {
  const input = h("input", { type: "password", required: true, autocomplete: "off", "aria-label": "Token", pattern: "[ -~]+" });
  const onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", input.value.trim());
    open();
  };
  const note = sessionStorage.getItem("token") ? "That token was refused." : "It is kept until this tab closes.";
  main.replaceChildren(h("form.card.sign-in", { onsubmit },
    empty("This daemon needs its token", note), input, h("button.primary", {}, "Sign in")));
  beat("Signed out");
  input.focus();
}

async function chooseProcess() {
  const names = (await request("processes")).processes.map((each) => each.process);
  const { view, id, query } = route();
  if (!query.process) history.replaceState(null, "", link(id ? `${view}/${id}` : view, { ...query, process: names[0] }));
  switcher.replaceChildren(...names.map((name) => h("option", { value: name }, name)));
  switcher.value = route().query.process;
  switcher.hidden = false;
}

function open() {
  const body = h("div.view");
  let view, drawn;

  async function mount(mine) {
    await chooseProcess();
    if (mine !== turn) return;
    const here = route(), tab = here.view === "case" ? "cases" : here.view;
    nav.replaceChildren(...TABS.map(([path, name]) => h("a", { href: link(path), "aria-current": path === tab && "page" }, name)));
    view = (VIEWS.get(here.view) ?? overview)(here, { refresh, act });
    main.replaceChildren(...(view.top ?? []), body);
  }

  /** Runs what a button asks for. */
  async function act(work) {
    await work().then(refresh, (error) => alert(`That failed: ${error.message}`));
  }

  async function refresh() {
    const mine = ++turn;
    clearTimeout(timer);
    try {
      if (!view) await mount(mine);
      const data = await view.load(), text = JSON.stringify(data);
      if (mine !== turn) return;
      // Replacing an element would swallow a click on it, or lose text selected for copying.
      const busy = drawn && (pressing || (String(getSelection()) && body.contains(getSelection().anchorNode)));
      if (text !== drawn && !busy) {
        redraw(body, view.draw(data));
        drawn = text;
      }
      tell("");
      beat("Live");
    } catch (error) {
      if (mine !== turn) return;
      if (error.status === 401) return askForToken();
      beat(error.status === 404 ? "Live" : error.status ? "Waiting" : "Offline");
      if (drawn && error.status !== 404) tell(`What you see is out of date: ${error.message}. Trying again.`);
      else {
        drawn = null;
        const said = empty(TROUBLES[error.status] ?? "Something went wrong", error.message);
        (view ? body : main).replaceChildren(h("section.card", {}, said));
      }
    }
    timer = setTimeout(() => (document.hidden ? (document.onvisibilitychange = wake) : refresh()), REFRESH_MS);
  }

  function wake() {
    document.onvisibilitychange = null;
    refresh();
  }

  document.onvisibilitychange = null;
  refresh();
}

/** Keeps the keyboard's place. */
function redraw(body, children) {
  const stops = () => [...body.querySelectorAll("a, button")];
  const focused = stops().indexOf(document.activeElement);
  body.replaceChildren(...children.filter(Boolean));
  stops()[focused]?.focus({ preventScroll: true });
}

switcher.onchange = () => (location.hash = link("", { process: switcher.value }));
addEventListener("pointerdown", () => (pressing = true));
for (const name of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(name, () => (pressing = false));
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  open();
});
open();
