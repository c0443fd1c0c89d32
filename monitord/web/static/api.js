// Addresses, of the page and of the API.

const READ_SECONDS = 10;
const WRITE_SECONDS = 40;

/** `id` is decoded. One that is not validly encoded, such as "100%", is taken as it stands. */
export function route() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const [view, ...rest] = path.split("/");
  return { view, id: decoded(rest.join("/")), query: Object.fromEntries(new URLSearchParams(query)) };
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function withQuery(path, query) {
  const given = Object.entries({ process: route().query.process, ...query }).filter(([, value]) => value);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const link = (path, query) => withQuery(`#/${path}`, query);

/** Gives the response. An error has its `status`, unless the daemon gave no answer. */
export async function send(path, { query, method = "GET", body, seconds = method === "GET" ? READ_SECONDS : WRITE_SECONDS } = {}) {
  const token = localStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const options = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(seconds * 1000) };
  const response = await fetch(withQuery(`api/v1/${path}`, query), options).catch(unanswered);
  if (response.ok) return response;
  const content = await response.json().catch(() => ({}));
  throw Object.assign(new Error(content.error ?? response.statusText), { status: response.status });
}

export const request = async (path, options) => (await send(path, options)).json().catch(unanswered);

function unanswered(error) {
  throw new Error(`The daemon at ${location.host} ${error.name === "TimeoutError" ? "does not answer" : "cannot be reached"}`);
}
