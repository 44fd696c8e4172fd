// Drawing the areas that the model is to ignore.
import { button, form, h, listIn, submit, toast } from "./dom.js";
import { inPercent, layerOver } from "./layer.js";
import { change, streamWith } from "./store.js";

const SMALLEST = 0.01; // of the picture; anything less was a click

export function masksPanel(id, viewer) {
  const [drawn, sketch] = [h("span"), h("div", { hidden: true })];
  const { element: layer, pointOf, close } = layerOver(viewer.picture, drawn, sketch);
  const setMasks = (edit) => change(id, { masks: edit(streamWith(id).masks) });
  let corner = null;

  function place(element, [left, top, width, height]) {
    for (const [key, share] of Object.entries({ left, top, width, height })) element.style[key] = `${100 * share}%`;
    return element;
  }

  function areaTo(event) {
    const [[x0, y0], [x1, y1]] = [corner, pointOf(event)];
    return [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
  }

  layer.onpointerdown = (event) => {
    layer.setPointerCapture(event.pointerId);
    corner = pointOf(event);
  };
  layer.onpointermove = (event) => {
    if (corner) place(sketch, areaTo(event)).hidden = false;
  };
  layer.onpointerup = layer.onpointercancel = (event) => {
    const area = corner && event.type === "pointerup" && areaTo(event);
    [corner, sketch.hidden] = [null, true];
    if (!area || Math.min(area[2], area[3]) < SMALLEST) return;
    setMasks((masks) => [...masks, inPercent(area)]).catch((error) => toast(error.message));
  };

  const input = h("input", { required: true, autocomplete: "off", placeholder: "0,0,40%,8%", "aria-label": "Mask" });
  const add = () => setMasks((masks) => [...masks, input.value]).then(() => (input.value = ""));
  const remove = (text) => setMasks((masks) => masks.filter((other) => other !== text));
  const list = h("ul.list", { "aria-label": "Masks" });
  const showList = listIn(list, (text) =>
    h("li.row", h("code.grow", text), button(".small", "Remove", () => remove(text), { "aria-label": `Remove ${text}` })),
  );
  const showAreas = listIn(drawn, (area) => place(h("div"), area));
  const content = h(
    "div.scroll.stack",
    h("p", "Drag over the picture to mask a clock, a road or a neighbour's window. It is then grey in all that is kept, shown or sent."),
    list,
    form(add, h("div.row", input, submit("Add"))),
    h("p.soft", "Or type the left, top, width and height, in percent or pixels."),
  );
  return {
    content,
    onShow: (isShown) => (layer.hidden = !isShown),
    close,
    update(stream) {
      showList(stream.masks);
      showAreas(stream.mask_areas);
    },
  };
}
