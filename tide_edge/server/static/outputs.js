// Where a stream's alerts are sent.
import { call, pathOf } from "./api.js";
import { button, form, h, listIn, toast } from "./dom.js";
import { change, keep } from "./store.js";

export function outputsOf(id) {
  const url = h("input", { required: true, autocomplete: "off", spellcheck: false, "aria-label": "Address" });
  url.placeholder = "ntfy://topic, mqtt://host or https://…";
  const cooldown = h("input.short", { type: "number", min: 0, step: "any", "aria-label": "Cool-down in seconds" });
  cooldown.onchange = () => change(id, { cooldown: cooldown.valueAsNumber || 0 }).catch((error) => toast(error.message));

  async function test(place, name) {
    const { trouble } = await call("POST", pathOf(id, `outputs/${place}/test`));
    toast(trouble ? `The test failed: ${trouble}.` : `A test was sent to ${name}.`);
  }

  function output([place, { name, sent, waiting, trouble }]) {
    const state = trouble ? h("p.error", `Failing: ${trouble}. ${waiting} waiting.`) : h("p.soft", `${sent} sent`);
    return h(
      "li.row",
      h("div.grow", h("p", name), state),
      button(".small", "Test", () => test(place, name), { "aria-label": `Test ${name}` }),
      button(".small", "Remove", () => keep(call("DELETE", pathOf(id, `outputs/${place}`))), { "aria-label": `Remove ${name}` }),
    );
  }

  async function add() {
    await keep(call("POST", pathOf(id, "outputs"), { url: url.value }));
    url.value = "";
  }

  const list = h("ul.list", { "aria-label": "Outputs" });
  const show = listIn(list, output);
  const adder = form(add, h("div.row", url, h("button", { type: "submit", "aria-label": "Add the address" }, "Add")));
  return {
    content: [list, adder, h("div.row", h("p.soft.grow", "Seconds before the same alert is sent again"), cooldown)],
    update(stream) {
      show([...stream.outputs.entries()]);
      if (document.activeElement !== cooldown) cooldown.value = stream.cooldown;
    },
  };
}
