// The picture of one stream at the present or at a chosen moment, over its timeline.
import { call, pathOf } from "./api.js";
import { isSending, openCamera, startSending, stopSending } from "./camera.js";
import { button, h, listIn, setText } from "./dom.js";
import { offerDownloads } from "./downloads.js";
import { thumbnail } from "./moments.js";
import { screen } from "./screen.js";
import { streamWith } from "./store.js";
import { timelineOf } from "./timeline.js";
import { gapText, sentence, timeLabel } from "./wording.js";

const PERIODS = { "Last 10 minutes": 600, "Last hour": 3600, "Last day": 86400, Everything: "" };
const MOST_THUMBNAILS = 40;

const lastingAt = ({ outage }, time) => (outage && time >= outage.t0 ? outage : undefined);

/** Sends "timeline" when that has been read, and "moment" when another is chosen. */
export function viewerOf(id) {
  const viewer = Object.assign(new EventTarget(), { id, moment: null, timeline: null });
  const resume = button(".primary", "Start this device's camera", async () => {
    startSending(id, await openCamera(streamWith(id).audio));
  });
  const picture = screen(id, null, resume);
  const lanes = timelineOf(viewer);
  const strip = h("div.moments.strip", { role: "group", "aria-label": "Scenes and events" });
  const showStrip = listIn(strip, (scene) => thumbnail(viewer, scene), ({ t0 }) => t0);
  const now = button(".small", "", () => viewer.open(null));
  const pause = button(".small", "Stop camera", () => stopSending(id));
  const save = button(".small", "Download", () => offerDownloads(viewer));
  const options = Object.entries(PERIODS).map(([text, value]) => h("option", { value }, text));
  const period = h("select", { "aria-label": "Period", onchange: () => viewer.refresh().catch(() => {}) }, options);
  const [progress, warning] = [h("progress", { "aria-label": "Watched" }), h("p.soft")];
  const boxes = h("input", { type: "checkbox", checked: true, onchange: () => viewer.update(streamWith(id)) });
  const toggle = h("label.toggle", boxes, "Boxes");
  const controls = h("div.row.wrap", now, pause, h("span.grow"), toggle, period, save);
  period.value = ["file", "upload"].includes(streamWith(id).kind) ? "" : 3600;

  viewer.picture = picture;
  viewer.element = h("section.card.viewer", picture.element, h("div.stack", progress, controls, lanes.element, strip, warning));
  viewer.label = (time) => timeLabel(time, viewer.timeline ?? {});

  viewer.gapAt = (time) => viewer.timeline?.gaps.find(({ t0, t1, cause }) => t0 <= time && time < t1 && cause !== "not heard") ?? lastingAt(streamWith(id), time);

  /** Shows the time `t` of a span from `t0` to `t1`, or with null the present. */
  viewer.open = (span) => {
    const t = span && (span.t ?? span.t0);
    viewer.moment = span && { t0: t, t1: t, ...span, t, label: viewer.label(t) };
    viewer.update(streamWith(id));
    viewer.dispatchEvent(new Event("moment"));
    // A period that does not hold the moment gives way to one that does.
    if (span && viewer.timeline && t < viewer.timeline.start && period.value) {
      period.value = Object.values(PERIODS).find((last) => !last || last > viewer.timeline.end - t);
      period.onchange();
    }
  };

  viewer.update = (stream) => {
    const gap = viewer.moment && viewer.gapAt(viewer.moment.t);
    picture.show(stream, viewer.moment, gap && { ...gap, text: gapText(gap, viewer.label) }, boxes.checked);
    toggle.hidden = !stream.has_objects || !stream.has_picture;
    setText(now, stream.state === "live" ? "Go live" : "Latest");
    setText(warning, stream.state === "lost" || stream.message ? "" : sentence(stream.warning));
    now.disabled = !viewer.moment;
    save.disabled = viewer.timeline?.end == null;
    pause.hidden = !isSending(id);
    resume.hidden = stream.state !== "waiting" || isSending(id);
    progress.hidden = stream.state !== "watching" || !stream.duration;
    if (!progress.hidden) progress.value = stream.time / stream.duration;
  };

  viewer.refresh = async () => {
    viewer.timeline = await call("GET", pathOf(id, "timeline", { last: period.value || null }));
    showStrip(viewer.timeline.scenes.slice(-MOST_THUMBNAILS));
    save.disabled = viewer.timeline.end == null;
    viewer.dispatchEvent(new Event("timeline"));
  };
  return viewer;
}
