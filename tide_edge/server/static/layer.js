// A layer over a picture, on which something is drawn.
import { h } from "./dom.js";

/** It covers the picture itself, and not the bars beside it. */
export function layerOver({ image, element: screen }, ...content) {
  const element = h("div.areas.drawing", { hidden: true }, ...content);

  function fit() {
    const scale = Math.min(image.width / image.naturalWidth, image.height / image.naturalHeight);
    Object.assign(element.style, { width: `${image.naturalWidth * scale}px`, height: `${image.naturalHeight * scale}px` });
  }

  /** Returns where a pointer is, as shares of the picture. */
  function pointOf({ clientX, clientY }) {
    const { x, y, width, height } = element.getBoundingClientRect();
    return [(clientX - x) / width, (clientY - y) / height].map((share) => Math.max(0, Math.min(1, share)));
  }

  screen.append(element);
  image.addEventListener("load", fit);
  const resizing = new ResizeObserver(fit);
  resizing.observe(screen);
  return { element, pointOf, close: () => resizing.disconnect() };
}

export const inPercent = (shares) => shares.map((share) => `${+(100 * share).toFixed(1)}%`).join(",");
