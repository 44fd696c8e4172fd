// What was said in the period of the timeline.
import { h, listIn } from "./dom.js";
import { textLine } from "./moments.js";

export function transcriptPanel(viewer) {
  const blank = h("p.blank", "Nothing has been said in this period.");
  const lines = h("div.list.lines");
  const showLines = listIn(lines, (words) => Object.assign(textLine(viewer, words), { t0: words.t0 }), ({ t0, text }) => `${t0} ${text}`);

  viewer.addEventListener("timeline", () => {
    showLines(viewer.timeline.words);
    blank.hidden = lines.children.length > 0;
  });
  viewer.addEventListener("moment", () => {
    const current = viewer.moment && [...lines.children].findLast(({ t0 }) => t0 <= viewer.moment.t);
    for (const line of lines.children) line.ariaCurrent = String(line === current);
  });
  return { content: h("div.scroll", blank, lines) };
}
