// What the browser remembers for all its tabs: the token, and the theme.

import { button, empty, h } from "./dom.js";

export function signIn(then) {
  const onsubmit = (event) => {
    event.preventDefault();
    localStorage.setItem("token", event.target.elements.token.value.trim());
    then();
  };
  const note = localStorage.getItem("token") ? "That token was refused." : "This browser keeps it until you sign out.";
  return h("form.card.sign-in", { onsubmit },
    empty("This daemon needs its token", note),
    h("input", { name: "token", type: "password", required: true, autocomplete: "off", "aria-label": "Token", pattern: "[ -~]+", ref: focus }),
    h("button.primary", {}, "Sign in"));
}

const focus = (input) => input?.focus();

export const signOut = (then) =>
  localStorage.getItem("token") && button("button", "Sign out", () => (localStorage.removeItem("token"), then()));

/** The theme follows the system's until the user picks the other. */
export function themeSwitch(then) {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (localStorage.getItem("theme") ?? system) === "dark" ? "light" : "dark";
  document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
  const onclick = () => {
    if (other === system) localStorage.removeItem("theme");
    else localStorage.setItem("theme", other);
    then();
  };
  return h("button", { onclick, "aria-label": `Use the ${other} theme`, title: `Use the ${other} theme` }, "◐");
}
