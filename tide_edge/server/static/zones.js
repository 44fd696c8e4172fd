// Drawing the named polygons that objects and alerts refer to.
import { button, form, h, listIn, submit } from "./dom.js";
import { inPercent, layerOver } from "./layer.js";
import { change, streamWith } from "./store.js";

const SVG = "http://www.w3.org/2000/svg";

const nameOf = (text) => text.split("=")[0];

function outline(name, corners) {
  const [shape, polygon] = ["svg", "polygon"].map((tag) => document.createElementNS(SVG, tag));
  shape.setAttribute("viewBox", "0 0 1 1");
  shape.setAttribute("preserveAspectRatio", "none");
  polygon.setAttribute("points", corners.join(" "));
  shape.append(polygon);
  const at = (element, [x, y]) => (Object.assign(element.style, { left: `${100 * x}%`, top: `${100 * y}%` }), element);
  const middle = [0, 1].map((axis) => corners.reduce((sum, corner) => sum + Math.min(1, corner[axis]), 0) / corners.length);
  return h("span.zone", shape, name ? at(h("b", name), middle) : corners.map((corner) => at(h("i"), corner)));
}

export function zonesPanel(id, viewer) {
  const [drawn, sketch] = [h("span"), h("span")];
  const { element: layer, pointOf, close } = layerOver(viewer.picture, drawn, sketch);
  const setZones = (edit) => change(id, { zones: edit(streamWith(id).zones) });
  const name = h("input", { required: true, maxLength: 40, autocomplete: "off", placeholder: "driveway", "aria-label": "Zone's name" });
  const typed = h("input", { required: true, autocomplete: "off", placeholder: "0,50%,50%,50%,50%,100%", "aria-label": "Zone's corners" });
  const undo = button("", "Undo", () => setCorners(corners.slice(0, -1)), { disabled: true });
  let corners = [];

  function setCorners(now) {
    [corners, typed.value, undo.disabled] = [now, inPercent(now.flat()), !now.length];
    sketch.replaceChildren(outline("", now));
  }

  async function add() {
    await setZones((zones) => [...zones, `${name.value}=${typed.value}`]);
    name.value = "";
    setCorners([]);
  }

  layer.onclick = (event) => setCorners([...corners, pointOf(event)]);
  const remove = (text) => setZones((zones) => zones.filter((other) => other !== text));
  const list = h("ul.list", { "aria-label": "Zones" });
  const showList = listIn(list, (text) =>
    h("li.row", h("p.grow", nameOf(text)), button(".small", "Remove", () => remove(text), { "aria-label": `Remove ${nameOf(text)}` })),
  );
  const showOutlines = listIn(drawn, (zone) => outline(...zone));
  const content = h(
    "div.scroll.stack",
    h("p", "Click the corners of a zone on the picture, and name it. An object is in a zone when its feet or wheels are."),
    list,
    form(add, h("div.row", typed, undo), h("div.row", name, submit("Add"))),
    h("p.soft", "An alert can then say “a person in the driveway”, and add “for 30 seconds” or “from 22:00 to 6:00”."),
  );
  return {
    content,
    onShow: (isShown) => (layer.hidden = !isShown),
    close,
    update(stream) {
      showList(stream.zones);
      showOutlines(Object.entries(stream.zone_corners));
    },
  };
}
