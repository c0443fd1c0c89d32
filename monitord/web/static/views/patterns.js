// Deviations that recur, and the operator's verdict on each.

import { request } from "../api.js";
import { empty, h, heading } from "../dom.js";
import { caseLink, count, kind, moment } from "../words.js";

const VERDICTS = { accepted: ["good", "Accepted"], fault: ["bad", "Rejected as a fault"] };

function title(pattern) {
  const [, name, rest] = pattern.match(/^(\w+): (.*)$/s) ?? [];
  return name ? [kind(name), rest] : pattern;
}

export function patternsView(_, { act }) {
  const button = (tag, text, pattern, verdict) =>
    h(tag, { onclick: () => act(() => request("patterns/verdict", { method: "POST", body: { pattern, verdict } })) }, text);

  function row({ pattern, reason, examples, verdict, last_seen, count: times }) {
    const [tone, said] = VERDICTS[verdict] ?? [];
    return h("li.pattern", {},
      h("div.times", {}, h("b", {}, count(times)), h("small", {}, times === 1 ? "time" : "times")),
      h("div", {}, h("h3.title", {}, title(pattern)), h("p", {}, reason),
        h("p.examples", {}, examples.map(caseLink), last_seen && h("small", {}, `last on ${moment(last_seen)}`))),
      h("div.actions", {}, said
        ? [h(`span.tag.${tone}`, {}, said), button("button", "Undo", pattern, "undecided")]
        : [button("button", "Accept", pattern, "accepted"), button("button.danger", "Reject", pattern, "fault")]));
  }

  return {
    top: () => [heading("Recurring patterns", "Accept a new way of working, and it stops raising deviations. Reject a fault, and it goes on raising them.")],
    load: () => request("patterns"),
    draw: ({ patterns }) => [h("section.card", {},
      patterns.length ? h("ul", {}, patterns.map(row)) : empty("No patterns yet", "Deviations of the same shape gather here."))],
  };
}
