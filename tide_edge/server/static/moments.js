// Buttons that open a moment in the viewer.
import { keyed, pathOf } from "./api.js";
import { h } from "./dom.js";
import { streamWith } from "./store.js";

function opener(selector, viewer, span, ...content) {
  const onclick = () => {
    viewer.open(span);
    viewer.picture.element.scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  return h(selector, { onclick }, ...content);
}

const cropOf = (viewer, object, version) =>
  h("img.crop", { loading: "lazy", alt: "", src: keyed(pathOf(viewer.id, `objects/${object}.jpg`, { version })), onerror: ({ target }) => target.remove() });

function still(viewer, span) {
  if (span.object) return cropOf(viewer, span.object);
  const src = keyed(pathOf(viewer.id, "frame.jpg", { t: span.t ?? span.t0, side: 256 }));
  const gap = viewer.gapAt(span.t ?? span.t0);
  return streamWith(viewer.id)?.has_picture && (!gap || gap.cause === "thinned") && h("img", { loading: "lazy", alt: "", src });
}

/** At the start of a span, whatever came is often only half in view. */
export const atItsMiddle = (span) => (span.kind === "picture" ? { ...span, t: (span.t0 + span.t1) / 2 } : span);

export function thumbnail(viewer, span) {
  const label = `${span.kind === "words" ? "Said " : ""}${span.label ?? viewer.label(span.t0)}`;
  return opener("button.moment", viewer, span, still(viewer, span), h("span", label));
}

export function objectCard(viewer, { id, label, t0, t1, best, when, course, zones }) {
  const span = { t0, t1, t: Math.min(Math.ceil(best ?? t0), Math.max(t0, t1 - 0.01)), object: id };
  const facts = h("span", h("b", `${label} ${id}`), h("time", when), [course, ...zones].join(", "));
  return opener("button.moment", viewer, span, best != null && cropOf(viewer, id, best), facts);
}

export const pictureLine = (viewer, span, ...lines) =>
  opener("button.line", viewer, span, still(viewer, span), h("span", lines));

export const textLine = (viewer, span) =>
  opener("button.line", viewer, span, h("time", viewer.label(span.t0)), h("span", span.text));
