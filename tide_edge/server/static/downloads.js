// The dialog that saves a frame, a clip or the transcript.
import { download, pathOf } from "./api.js";
import { button, dialog, h } from "./dom.js";
import { streamWith } from "./store.js";

const MARGIN = 5; // seconds of clip on each side of a moment

export function offerDownloads(viewer) {
  const { id, timeline } = viewer;
  const last = Math.max(timeline.start, timeline.end - 0.01);
  const moment = viewer.moment ?? { t: last, t0: last, t1: last };
  const status = h("p.soft", { role: "status" });
  const seconds = (time) => Math.max(0, time).toFixed(3);
  const span = (start, end) => `${viewer.label(Math.max(start, timeline.start))} to ${viewer.label(Math.min(end, timeline.end))}`;

  function offer(label, suffix, start, end) {
    const query = { start: start == null ? null : seconds(start), end: end == null ? null : seconds(end) };
    return button("", label, async () => {
      status.textContent = "Preparing the file…";
      status.textContent = await download(pathOf(id, `export.${suffix}`, query)).then(() => "Downloaded.", (error) => error.message);
    });
  }
  const [from, to] = [moment.t0 - MARGIN, moment.t1 + MARGIN];
  const pictures = [
    offer(`Frame at ${viewer.label(moment.t)}`, "jpg", Math.min(moment.t, last)),
    offer(`Clip from ${span(from, to)}`, "mp4", from, to),
    offer(`Clip of the whole period, ${span(0, Infinity)}`, "mp4", timeline.start, timeline.end),
    h("p.soft", "A clip holds the pictures that were kept, and no sound."),
  ];
  const forms = { txt: "text", srt: "SRT subtitles", vtt: "WebVTT subtitles" };
  const words = Object.entries(forms).map(([suffix, form]) => offer(`Transcript as ${form}`, suffix));
  dialog("Download", (close) => [
    ...(streamWith(id).has_picture ? pictures : []),
    ...(timeline.words.length ? words : [h("p.soft", "Nothing was said in this period, so there is no transcript.")]),
    h("div.row.end", h("div.grow", status), button("", "Close", close)),
  ]);
}
