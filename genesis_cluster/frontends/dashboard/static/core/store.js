// The page is a function of the address and of the server's answers. A view asks for what it shows each
// time that it is drawn, and whatever the last drawing asked for is kept fresh.

export const ONCE = Infinity;
const TICK = 250;
const KEPT = 100;

const queries = new Map();
let wanted = new Set();
let wantedBefore = new Set();
let painter;
let scheduled = false;

// The token leaves the address bar, so that it is in no bookmark and on no shared screen.
const offered = new URLSearchParams(location.search).get("token");
if (offered) {
  sessionStorage.token = offered;
  history.replaceState(null, "", `/${location.hash}`);
}

async function request(path, options) {
  try {
    const headers = { Authorization: `Bearer ${sessionStorage.token ?? ""}` };
    const response = await fetch(`/api/${path}`, { headers, ...options });
    const text = await response.text();
    return response.ok ? { text, data: JSON.parse(text) } : { text, error: JSON.parse(text).error };
  } catch {
    return { text: "", error: { code: "offline" } };
  }
}

/**
 * The latest `{data}` or `{error}`; neither at first. With `keep`, the answer to other arguments stands in.
 * That one is `stale`, as is one that is left from an earlier visit.
 */
export function ask(path, parameters = {}, { seconds = 2, keep = false } = {}) {
  const url = `${path}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;
  const standIn = keep && [...queries.values()].findLast((each) => each.path === path && each.answer.data);
  const query = queries.get(url) ?? { path, url, answer: standIn?.answer ?? {}, due: 0 };
  if (!wantedBefore.has(query) && !wanted.has(query)) {
    Object.assign(query, { answer: { data: query.answer.data, stale: true }, due: 0 });
  }
  queries.delete(url);
  queries.set(url, Object.assign(query, { seconds }));
  wanted.add(query);
  return query.answer;
}

/** Changes something, and then asks again for all that is shown. */
export async function send(path, body = {}) {
  const answer = await request(path, { method: "POST", body: JSON.stringify(body) });
  await Promise.all([...wanted].filter((query) => query.seconds !== ONCE).map(refresh));
  for (const query of queries.values()) if (!wanted.has(query)) queries.delete(query.url);
  return answer;
}

async function refresh(query) {
  const began = performance.now();
  Object.assign(query, { began, due: Infinity });
  const answer = await request(query.url);
  if (query.began !== began) return;
  // A slow call is made less often, so that an open tab takes little from the node's own work.
  const now = performance.now();
  query.due = now + Math.max(1000 * (answer.error ? 2 : query.seconds), Math.min(4 * (now - began), 30_000));
  if (answer.text === query.answer.text) return;
  query.answer = answer;
  redraw();
}

function refreshDue() {
  if (document.hidden) return;
  for (const query of wanted) if (query.due <= performance.now()) refresh(query);
}

export function redraw() {
  if (scheduled) return;
  scheduled = true;
  queueMicrotask(() => {
    scheduled = false;
    wantedBefore = wanted;
    wanted = new Set();
    painter();
    for (const url of [...queries.keys()].slice(0, -KEPT)) queries.delete(url);
    refreshDue();
  });
}

export function startDrawing(paint) {
  painter = paint;
  addEventListener("hashchange", redraw);
  setInterval(refreshDue, TICK);
  redraw();
}
