// Finding moments by what was seen or said.
import { call, pathOf } from "./api.js";
import { form, h, submit } from "./dom.js";
import { atItsMiddle, pictureLine } from "./moments.js";
import { isUsable } from "./store.js";

export function searchPanel(id, viewer) {
  const input = h("input", { type: "search", required: true, placeholder: "a man with a parcel", "aria-label": "Search for" });
  const send = submit("Find");
  const status = h("p.blank", { role: "status" }, "Describe what was seen, or type words that were said.");
  const results = h("div.list.lines");

  const result = (match) =>
    pictureLine(viewer, atItsMiddle(match), h("time", match.label), match.kind === "words" ? `“${match.text}”` : h("span.soft", "Looks like it"));

  async function find() {
    results.replaceChildren();
    [status.hidden, status.textContent] = [false, "Searching…"];
    const matches = await call("GET", pathOf(id, "search", { text: input.value, limit: 20 })).finally(() => (status.hidden = true));
    results.replaceChildren(...matches.map(result));
    [status.hidden, status.textContent] = [matches.length > 0, "Nothing like that was found."];
  }
  const finder = form(find, h("div.row", input, send));
  finder.classList.add("bar");
  return { content: [finder, h("div.scroll", status, results)], update: (stream) => (send.disabled = !isUsable(stream)) };
}
