// A stream's picture, with its alerts and its state over it.
import { keyed, pathOf } from "./api.js";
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
  let wanted, asked, isLoading = false, ifMissing = "";

  // One picture is fetched at a time, so that scrubbing never builds up a queue.
  function load() {
    if (isLoading || !wanted || wanted === asked) return;
    isLoading = true;
    image.src = asked = wanted;
  }
  image.onload = image.onerror = (event) => {
    isLoading = false;
    if (event.type === "load" || asked !== wanted) {
      image.hidden = event.type === "error" || !wanted;
      if (!image.hidden && ifMissing) explain("");
      return load();
    }
    image.hidden = true;
    if (ifMissing) explain(ifMissing);
    else asked = null;
  };

  function explain(text) {
    setText(message, text);
    cover.hidden = !text;
  }

  /** Shows the `moment`, or else the present. No old picture stands in for a `gap`. */
  function show(stream, moment, gap, hasBoxes = true) {
    // A thinned period keeps some of its pictures, and only the server knows which.
    const isBlind = moment ? gap && gap.cause !== "thinned" : Boolean(stream.outage) || stream.state === "lost";
    ifMissing = gap?.text ?? "";
    explain(!moment ? coverOf(stream) : isBlind || (image.hidden && !isLoading) ? ifMissing : "");
    const firing = stream.occurring.map((condition) => [".firing", condition]);
    showBadges(moment ? [["", moment.label]] : firing);
    if (isBlind) [wanted, asked, image.hidden] = [null, null, true];
    if (isBlind || !isUsable(stream) || !stream.has_picture) return;
    const now = ["live", "not recording"].includes(stream.state) ? Math.floor(Date.now() / 250) : stream.time;
    const marks = { boxes: (hasBoxes && stream.has_objects) || null, path: moment?.object };
    wanted = keyed(pathOf(id, "frame.jpg", moment ? { t: moment.t, side, ...marks } : { side, now, ...marks }));
    load();
  }
  return { element: h("div.screen", image, badges, cover), image, show };
}
