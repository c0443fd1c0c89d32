// Addresses, of the page and of the API.

export function route() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const [view, ...rest] = path.split("/");
  return { view, id: rest.join("/"), query: Object.fromEntries(new URLSearchParams(query)) };
}

function withQuery(path, query) {
  const given = Object.entries({ process: route().query.process, ...query }).filter(([, value]) => value);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const link = (path, query) => withQuery(`#/${path}`, query);

export async function request(path, { query, method = "GET", body } = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(withQuery(`api/v1/${path}`, query), { method, headers, body: JSON.stringify(body) });
  const content = await response.json().catch(() => ({}));
  if (response.ok) return content;
  throw Object.assign(new Error(content.error ?? response.statusText), { status: response.status });
}
