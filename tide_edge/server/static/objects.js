// The people, vehicles and animals that were seen, as crops.
import { pathOf, request } from "./api.js";
import { button, h, listIn, setText, toast } from "./dom.js";
import { objectCard } from "./moments.js";

const PAGE = 48, MOST = 960;
const CLASSES = { Everything: "", People: "person", Vehicles: "vehicle", Bicycles: "bicycle", Animals: "animal" };

export function objectsPanel(id, viewer) {
  const options = Object.entries(CLASSES).map(([text, value]) => h("option", { value }, text));
  const label = h("select", { "aria-label": "Class", onchange: () => show(PAGE).catch((error) => toast(error.message)) }, options);
  const [count, grid] = [h("p.soft.grow", { role: "status" }), h("div.moments.crops")];
  const more = button("", "Show more", () => show(limit + PAGE), { hidden: true });
  const keyOf = (one) => JSON.stringify([one.id, one.label, one.best, one.course, one.zones, one.when]);
  const showCards = listIn(grid, (one) => objectCard(viewer, one), keyOf);
  let limit = PAGE, isShown = false, isOff = false;

  async function show(wanted) {
    limit = wanted;
    const asked = label.value;
    const reply = await request("GET", pathOf(id, "objects", { label: asked || null, limit }));
    const [objects, total] = [await reply.json(), +reply.headers.get("X-Total-Count")];
    if (asked !== label.value) return;
    showCards(objects.reverse());
    setText(count, total ? `${total} seen, newest first` : isOff ? "Objects are turned off." : "None has been seen yet.");
    more.hidden = total <= limit || limit >= MOST;
  }

  return {
    content: [h("div.bar.row", count, label), h("div.scroll.stack", grid, more)],
    onShow: (now) => (isShown = now) && show(limit).catch(() => {}),
    update: (stream) => (isOff = stream.budget > 0 && !stream.has_objects),
    refresh: () => isShown && show(limit),
  };
}
