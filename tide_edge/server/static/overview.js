// All streams at a glance.
import { addStream } from "./adding.js";
import { button, h, listIn, setText } from "./dom.js";
import { screen } from "./screen.js";
import { store } from "./store.js";
import { factsOf, showState } from "./wording.js";

function tile(id) {
  const picture = screen(id, 640);
  const [name, pill, facts, progress] = [h("h2.grow"), h("span"), h("p.soft"), h("progress")];
  const about = h("div.stack", h("div.row", name, pill), facts, progress);
  const element = h("li.card.tile", h("a", { href: `#/streams/${id}` }, picture.element, about));
  element.update = (stream) => {
    picture.show(stream);
    setText(name, stream.name);
    setText(facts, factsOf(stream) || stream.source);
    showState(pill, stream);
    progress.hidden = stream.state !== "watching" || !stream.duration;
    if (!progress.hidden) progress.value = stream.time / stream.duration;
  };
  return element;
}

export function overview() {
  const tiles = h("ul.streams");
  const showTiles = listIn(tiles, tile);
  const all = h("div.stack", h("h1", { tabIndex: -1 }, "Streams"), tiles);
  const welcome = h(
    "div.card.stack.welcome",
    h("img", { src: "/static/icon.svg", alt: "" }),
    h("h1", { tabIndex: -1 }, "Nothing is being watched yet"),
    h("p", "Add a camera or a video. You can then ask about any moment of it, search it and set alerts."),
    button(".primary", "Add your first stream", addStream),
  );
  function update() {
    const { streams } = store.status;
    [all.hidden, welcome.hidden] = [!streams.length, streams.length > 0];
    showTiles(streams.map(({ id }) => id));
    streams.forEach((stream, place) => tiles.children[place].update(stream));
    document.title = "tide-edge";
  }
  return { element: h("div", all, welcome), update };
}
