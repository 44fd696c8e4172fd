// One stream: its picture and timeline, and the panels beside them.
import { alertsPanel } from "./alerts.js";
import { chatPanel } from "./chat.js";
import { button, h, setText, tabs } from "./dom.js";
import { deleteStream, editStream } from "./managing.js";
import { masksPanel } from "./masks.js";
import { objectsPanel } from "./objects.js";
import { searchPanel } from "./search.js";
import { isUsable, streamWith } from "./store.js";
import { transcriptPanel } from "./transcript.js";
import { viewerOf } from "./viewer.js";
import { factsOf, showState } from "./wording.js";
import { zonesPanel } from "./zones.js";

const REFRESH = 3000; // ms between two readings of the timeline, at least

export function streamView(id) {
  const viewer = viewerOf(id);
  const panels = {
    Chat: chatPanel(id, viewer),
    Search: searchPanel(id, viewer),
    Objects: objectsPanel(id, viewer),
    Alerts: alertsPanel(id, viewer),
    Transcript: transcriptPanel(viewer),
    Zones: zonesPanel(id, viewer),
    Masks: masksPanel(id, viewer),
  };
  const parts = [viewer, ...Object.values(panels)];
  const [name, pill, facts] = [h("h1", { tabIndex: -1 }), h("span"), h("p.soft.grow")];
  const heading = h(
    "div.row.wrap.heading",
    h("a.back", { href: "#/", "aria-label": "All streams" }, "←"),
    ...[name, pill, facts],
    button(".small", "Edit", () => editStream(streamWith(id))),
    button(".small.danger", "Delete", () => deleteStream(streamWith(id))),
  );
  const bodies = Object.fromEntries(Object.entries(panels).map(([title, { content }]) => [title, content]));
  const onTab = (chosen) => Object.entries(panels).forEach(([title, panel]) => panel.onShow?.(title === chosen));
  const side = h("section.card.side", tabs("About this stream", bodies, onTab));
  let read = "", due = 0;

  // What is on the server's disk is read again only if the stream has moved on.
  async function refresh(stream) {
    const now = JSON.stringify([stream.time, stream.lag, stream.outage, stream.state, stream.occurring, stream.outputs]);
    if (!isUsable(stream) || now === read || performance.now() < due) return;
    const began = performance.now();
    due = Infinity;
    const results = await Promise.allSettled(parts.map((part) => part.refresh?.()));
    if (results.every(({ status }) => status === "fulfilled")) read = now;
    due = performance.now() + Math.max(REFRESH, 10 * (performance.now() - began));
  }

  function update() {
    const stream = streamWith(id);
    document.title = `${stream.name} - tide-edge`;
    setText(name, stream.name);
    setText(facts, factsOf(stream) || " ");
    showState(pill, stream);
    parts.forEach((part) => part.update?.(stream));
    refresh(stream);
  }
  return {
    element: h("div", heading, h("div.columns", viewer.element, side)),
    update,
    onNotice: () => (read = ""),
    close: () => parts.forEach((part) => part.close?.()),
  };
}
