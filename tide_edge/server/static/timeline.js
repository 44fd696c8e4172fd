// The lanes under the picture, and the slider that scrubs through them.
import { h, setText } from "./dom.js";

const LANES = { scenes: "Events", alerts: "Alerts", words: "Speech", kept: "In cache", gaps: "Gaps" };

export function timelineOf(viewer) {
  const lanes = Object.keys(LANES).map((key) => h(`div.lane.${key}`));
  const slider = h("input", { type: "range", step: 1, disabled: true, "aria-label": "Time" });
  const [first, last] = [h("span"), h("span")];
  slider.oninput = () => viewer.open({ t0: slider.valueAsNumber });

  function placeSlider() {
    slider.value = viewer.moment?.t ?? slider.max;
    slider.ariaValueText = viewer.moment?.label ?? "Now";
  }

  viewer.addEventListener("moment", placeSlider);
  viewer.addEventListener("timeline", () => {
    const { start, end } = viewer.timeline;
    slider.disabled = end == null;
    if (slider.disabled) return;
    [slider.min, slider.max] = [Math.floor(start), Math.ceil(end)];
    const share = (time) => (100 * (time - slider.min)) / (slider.max - slider.min || 1);
    const hasEvents = viewer.timeline.scenes.some((scene) => scene.is_event);
    const bar = (span) => {
      const element = h((hasEvents && span.is_event === false) || span.whole === false || span.cause === "thinned" ? "i.faint" : "i");
      Object.assign(element.style, { left: `${share(span.t0)}%`, width: `${share(span.t1) - share(span.t0)}%` });
      return element;
    };
    Object.keys(LANES).forEach((key, place) => lanes[place].replaceChildren(...viewer.timeline[key].map(bar)));
    setText(first, viewer.label(start));
    setText(last, viewer.label(end));
    placeSlider();
  });
  const names = h("div.names.soft", Object.values(LANES).map((name) => h("span", name)));
  return { element: h("div.timeline", names, h("div.lanes", lanes, slider), h("div.row.soft.times", first, last)) };
}
