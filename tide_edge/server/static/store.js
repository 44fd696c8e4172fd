// What the page knows of the server, kept current by its events.
import { call, keyed, pathOf } from "./api.js";

const SILENCE = 8000; // ms without a status, after which the server counts as gone
const RETRY = 1500;
const ECHO = 400; // ms after a change, in which a status may be older than the change

/** `link` is "connecting", "open", "gone" or "refused". It sends "change" and "notice" events. */
export const store = Object.assign(new EventTarget(), { link: "connecting", status: null });

let source, timer, changedAt = -Infinity;
const deleted = new Set();

export const streamWith = (id) => store.status?.streams.find((stream) => stream.id === id);

export const isUsable = (stream) => store.link === "open" && stream.budget > 0;

function update(values) {
  Object.assign(store, values);
  if (store.status) store.status.streams = store.status.streams.filter(({ id }) => !deleted.has(id));
  store.dispatchEvent(new Event("change"));
}

/** Changes a stream, or adds one, and shows the result without waiting for the next status. */
export async function keep(reply) {
  const stream = await reply;
  const { streams } = store.status;
  const place = streams.findIndex(({ id }) => id === stream.id);
  streams[place < 0 ? streams.length : place] = stream;
  changedAt = performance.now();
  update({});
  return stream;
}

export const change = (id, changes) => keep(call("PATCH", pathOf(id), changes));

export async function remove(id) {
  deleted.add(id);
  update({});
  try {
    await call("DELETE", pathOf(id));
  } finally {
    setTimeout(() => deleted.delete(id), SILENCE);
  }
}

function disconnect() {
  clearTimeout(timer);
  source?.close();
}

function lose() {
  disconnect();
  update({ link: "gone" });
  timer = setTimeout(connect, RETRY);
}

export async function connect() {
  try {
    // An EventSource does not tell why it was refused.
    update({ status: await call("GET", "/api/status"), link: "open" });
  } catch (error) {
    return error.status === 401 ? update({ link: "refused" }) : lose();
  }
  disconnect();
  if (document.hidden) return;
  source = new EventSource(keyed("/api/events"));
  source.onerror = lose;
  source.addEventListener("status", ({ data }) => {
    clearTimeout(timer);
    timer = setTimeout(lose, SILENCE);
    if (performance.now() > changedAt + ECHO) update({ status: JSON.parse(data) });
  });
  source.addEventListener("notice", ({ data }) =>
    store.dispatchEvent(new CustomEvent("notice", { detail: JSON.parse(data) })),
  );
}

// A browser allows six connections to a server, over all of its tabs.
document.addEventListener("visibilitychange", () => (document.hidden ? disconnect() : connect()));
