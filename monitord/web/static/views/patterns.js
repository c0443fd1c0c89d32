// Deviations that recur, and the operator's verdict on each.

import { request } from "../api.js";
import { button, empty, h, heading, steadyList } from "../dom.js";
import { caseLink, count, kind, moment } from "../words.js";

const VERDICTS = { accepted: ["good", "Accepted"], fault: ["bad", "Rejected as a fault"] };

function title(pattern) {
  const [, name, rest] = pattern.match(/^(\w+): (.*)$/s) ?? [];
  return name ? [kind(name), rest] : pattern;
}

export function patternsView(_, { act }) {
  const list = steadyList((each) => each.pattern);
  const decide = (tag, text, pattern, verdict) =>
    button(tag, text, () => act(() => request("patterns/verdict", { method: "POST", body: { pattern, verdict } })), { "aria-label": `${text} ${pattern}` });

  function row({ key, gone, item: { pattern, reason, examples, verdict, last_seen, count: times } }) {
    const [tone, said] = VERDICTS[verdict] ?? [];
    // One that has gone may have been an erased case's, of which nothing must show.
    if (gone) return h("li.row.pattern.gone", { key }, h("div"), h("p", {}, "This pattern is no longer counted."));
    return h("li.row.pattern", { key },
      h("div.times", {}, h("b", {}, count(times)), h("small", {}, times === 1 ? "time" : "times")),
      h("div", {}, h("h3.title", {}, title(pattern)), h("p", {}, reason),
        h("p.examples", {}, examples.map(caseLink), last_seen && h("small", {}, `last on ${moment(last_seen)}`))),
      h("div.actions", {}, said
        ? [h(`span.tag.${tone}`, {}, said), decide("button", "Undo", pattern, "undecided")]
        : [decide("button", "Accept", pattern, "accepted"), decide("button.danger", "Reject", pattern, "fault")]));
  }

  return {
    top: () => heading("Recurring patterns", "Accept a new way of working, and it stops raising deviations. Reject a fault, and it goes on raising them."),
    load: () => request("patterns"),
    draw({ patterns }) {
      const rows = list.rows(patterns);
      return h("section.card", {}, rows.length ? h("ul", list.mark, rows.map(row)) : empty("No patterns yet", "Deviations of the same shape gather here."));
    },
  };
}
