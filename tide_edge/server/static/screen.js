// A stream's picture, with its alerts and its state over it.
import { pathOf } from "./api.js";
import { h, listIn, setText } from "./dom.js";
import { isUsable } from "./store.js";
import { coverOf } from "./wording.js";

/** `side` caps the picture's size. `action` is offered on the cover. */
export function screen(id, side, action) {
  const image = h("img", { alt: "", hidden: true });
  const message = h("p");
  const cover = h("div.cover", message, action);
  const badges = h("div.badges");
  const showBadges = listIn(badges, ([kind, text]) => h(`span${kind}`, text));
  let wanted, asked, isLoading = false;

  // One picture is fetched at a time, so that scrubbing never builds up a queue.
  function load() {
    if (isLoading || wanted === asked) return;
    isLoading = true;
    image.src = asked = wanted;
  }
  image.onload = image.onerror = (event) => {
    isLoading = false;
    image.hidden = event.type === "error";
    if (image.hidden) asked = null;
    else load();
  };

  /** Shows the `moment`, or else the present. */
  function show(stream, moment) {
    const text = moment ? "" : coverOf(stream);
    setText(message, text);
    cover.hidden = !text;
    const firing = stream.occurring.map((condition) => [".firing", condition]);
    showBadges(moment ? [["", moment.label]] : firing);
    if (!isUsable(stream) || !stream.has_picture) return;
    const now = stream.state === "live" ? Math.floor(Date.now() / 250) : stream.time;
    wanted = pathOf(id, "frame.jpg", moment ? { t: moment.t, side } : { side, now });
    load();
  }
  return { element: h("div.screen", image, badges, cover), image, show };
}
