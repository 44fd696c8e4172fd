// What to watch for, where it is sent, and the times that it fired.
import { call, pathOf } from "./api.js";
import { button, form, h, listIn, submit } from "./dom.js";
import { pictureLine } from "./moments.js";
import { outputsOf } from "./outputs.js";
import { keep } from "./store.js";
import { length, percent } from "./wording.js";

const MOST_SHOWN = 50;

export function alertsPanel(id, viewer) {
  const input = h("input", { required: true, maxLength: 160, autocomplete: "off", placeholder: "a person", "aria-label": "Alert" });
  const verdict = h("p.soft", { role: "status" });

  async function attempt(condition) {
    const { t, label } = viewer.moment ?? {};
    verdict.textContent = "Looking at the picture…";
    const found = await call("POST", pathOf(id, "alerts/try"), { condition, t }).finally(() => (verdict.textContent = ""));
    const outcome = found.confidence >= found.threshold ? "would fire" : "would not fire";
    verdict.textContent = `“${found.condition}” ${outcome} ${label ? `at ${label}` : "now"}: the confidence is ${percent(found.confidence)}, and it fires from ${percent(found.threshold)}.`;
  }

  async function add() {
    await keep(call("POST", pathOf(id, "alerts"), { condition: input.value }));
    input.value = "";
  }

  const condition = ([text, isOccurring]) =>
    h(
      "li.row",
      h("p.grow", text),
      isOccurring && h("span.pill.bad", "Now"),
      button(".small", "Try", () => attempt(text), { "aria-label": `Try ${text}` }),
      button(".small", "Remove", () => keep(call("DELETE", pathOf(id, "alerts", { condition: text }))), { "aria-label": `Remove ${text}` }),
    );

  function occurrence({ t, end, label, condition, confidence, description, object }) {
    const lasted = end == null ? "" : ` · lasted ${length(end - t)}`;
    const when = h("span.soft", `${label}${lasted} · ${percent(confidence)}`);
    return pictureLine(viewer, { t0: t, t1: end ?? t, object }, h("b", condition), when, description);
  }

  const [conditions, history] = [h("ul.list", { "aria-label": "Conditions" }), h("div.list.lines.history")];
  const [showConditions, showHistory] = [listIn(conditions, condition), listIn(history, occurrence)];
  const trial = button("", "Try", () => input.reportValidity() && attempt(input.value));
  const blank = h("p.soft", "No alert has fired yet.");
  const outputs = outputsOf(id);
  const content = h(
    "div.scroll.stack",
    h("h3", "Watch for"),
    conditions,
    form(add, h("div.row", input, trial, submit("Add"))),
    verdict,
    h("h3", "Send to"),
    outputs.content,
    h("h3", "Fired"),
    blank,
    history,
  );
  return {
    content,
    update(stream) {
      showConditions(stream.alerts.map((text) => [text, stream.occurring.includes(text)]));
      trial.disabled = !stream.has_picture;
      outputs.update(stream);
    },
    async refresh() {
      showHistory((await call("GET", pathOf(id, "alerts"))).slice(-MOST_SHOWN).reverse());
      blank.hidden = history.children.length > 0;
    },
  };
}
