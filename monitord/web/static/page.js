// Case ids and activity names come from outside, so everything is set as text, never as markup.
const $ = (selector) => document.querySelector(selector);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const cell = (text, className = "") => element("td", { textContent: text ?? "", title: text ?? "", className });

function duration(seconds) {
  if (seconds === null) return "";
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= size) ?? [1, "s"];
  return `${(seconds / size).toFixed(1)} ${unit}`;
}

function remaining(estimate) {
  if (estimate.remaining_seconds === null) return "";
  const interval = `${duration(estimate.remaining_seconds_p10)} to ${duration(estimate.remaining_seconds_p90)}`;
  return `${duration(estimate.remaining_seconds)} (${interval})`;
}

function showIntentions(counts) {
  const most = Math.max(1, ...Object.values(counts));
  const rows = Object.entries(counts).map(([intention, count]) => {
    const bar = element("div", { className: "bar" });
    bar.style.width = `${(100 * count) / most}%`;
    return element("tr", {}, cell(intention), cell(count.toLocaleString(), "number"), element("td", {}, bar));
  });
  $("#intentions tbody").replaceChildren(...rows);
}

function showCases(cases) {
  const rows = cases.map((estimate) =>
    element(
      "tr",
      {},
      cell(estimate.case),
      cell(estimate.observed),
      cell(estimate.intention),
      cell(`${Math.round(100 * estimate.confidence)}%`, "number"),
      cell(duration(estimate.elapsed_seconds), "number"),
      cell(remaining(estimate), "number"),
      cell(estimate.reason, "alarm"),
    ),
  );
  $("#cases tbody").replaceChildren(...rows);
}

async function get(path) {
  const headers = sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
  const response = await fetch(`api/v1/${path}`, { headers });
  $("#sign-in").hidden = response.status !== 401;
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

async function refresh() {
  try {
    const [status, { cases }] = await Promise.all([get("status"), get("cases?limit=25")]);
    const state = status.ready ? `${status.events.toLocaleString()} events since the start` : "not ready";
    $("#process").textContent = status.process;
    $("#status").textContent = `${status.model} · ${state}`;
    showIntentions(status.open_cases);
    showCases(cases);
  } catch (error) {
    $("#status").textContent = `No data: ${error.message}`;
  }
  setTimeout(refresh, 1000);
}

$("#sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.token = $("#token").value;
});
refresh();
