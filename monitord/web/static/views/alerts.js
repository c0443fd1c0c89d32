// The alerts that fire, and acknowledging them.

import { link, request } from "../api.js";
import { button, empty, h, heading, steadyList } from "../dom.js";
import { caseLink, count, moment, sentence } from "../words.js";

const TONES = { critical: ".bad", warning: ".warn" };
const OWN_LABELS = ["alertname", "severity", "process", "case", "kind", "rule", "partition"];
const SHOWN = 200;

export function alertsView({ query: { severity } }, { act }) {
  const list = steadyList((each) => each.id ?? each.labels.alertname);

  function row({ key, gone, item: { id, labels, annotations, began, acknowledged } }) {
    const acknowledge = () => act(() => request("alerts/acknowledge", { method: "POST", body: { id } }));
    const routing = Object.entries(labels).filter(([name]) => !OWN_LABELS.includes(name));
    return h(gone ? "li.row.gone" : "li.row", { key },
      h("div", {}, h(`span.tag${TONES[labels.severity] ?? ""}`, {}, sentence(labels.severity))),
      h("div", {},
        h("h3", {}, labels.case ? [caseLink(labels.case), `: ${labels.kind.replaceAll("_", " ")}${labels.rule ? ` (${labels.rule})` : ""}`] : annotations.summary),
        h("p", {}, annotations.description),
        h("p.examples", {}, h("small", {}, `since ${moment(began)}`), routing.map(([name, value]) => h("span.tag", {}, `${name}: ${value}`)))),
      h("div.actions", {}, gone || acknowledged
        ? h("span.tag", {}, gone ? "No longer firing" : "Acknowledged")
        : id && button("button", "Acknowledge", acknowledge, { "aria-label": `Acknowledge ${annotations.summary}` })));
  }

  function filters(alerts) {
    const firing = (wanted) => alerts.filter((each) => !each.acknowledged && (!wanted || each.labels.severity === wanted)).length;
    return h("p.tags", {}, [undefined, "critical", "warning", "info"].map((each) =>
      h(each === severity ? "a.tag.good" : "a.tag", { href: link("alerts", { severity: each }) }, `${sentence(each ?? "firing")}: ${count(firing(each))}`)));
  }

  return {
    top: () => heading("Alerts", "The gravest first. An alert that you acknowledge stops firing, until the same happens again."),
    load: () => request("alerts"),
    draw({ alerts }) {
      const chosen = alerts.filter((each) => !severity || each.labels.severity === severity), rows = list.rows(chosen.slice(0, SHOWN));
      return [filters(alerts), h("section.card", {},
        rows.length ? h("ul", list.mark, rows.map(row)) : empty("No alert fires", "Old data raises none. Its deviations are under Patterns."),
        chosen.length > SHOWN && h("p.note", {}, `And ${count(chosen.length - SHOWN)} more.`))];
    },
  };
}
