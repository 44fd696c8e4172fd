// Where a stream's alerts are sent.
import { call, pathOf } from "./api.js";
import { button, form, h, listIn, toast } from "./dom.js";
import { change, keep } from "./store.js";

export function outputsOf(id) {
  const url = h("input", { required: true, autocomplete: "off", spellcheck: false, "aria-label": "Address" });
  url.placeholder = "mqtt://host, tgram://… or https://…";
  const cooldown = h("input.short", { type: "number", min: 0, step: "any", "aria-label": "Cool-down in seconds" });
  cooldown.onchange = () => change(id, { cooldown: cooldown.valueAsNumber || 0 }).catch((error) => toast(error.message));

  async function test(place, name) {
    const { trouble } = await call("POST", pathOf(id, `outputs/${place}/test`));
    toast(trouble ? `The test failed: ${trouble}.` : `A test was sent to ${name}.`);
  }

  const notice = ({ label, subject, refusal }) => h("li", `${label} ${subject}: ${refusal ? `given up, as ${refusal}` : "waiting"}`);

  function output([place, { name, sent, waiting, lost, trouble, remark, undelivered }]) {
    const counts = [`${sent} sent`, waiting && `${waiting} waiting`, lost && `${lost} given up`];
    const missed = undelivered.filter(({ refusal }) => refusal || trouble).reverse();
    const state = [
      h("p.soft", counts.filter(Boolean).join(", ")),
      trouble && h("p.error", `Failing: ${trouble}.`),
      remark && h("p.soft", `Pictures are left out: ${remark}.`),
      missed.length > 0 && h("ul.missed.soft", { "aria-label": `Not delivered to ${name}` }, missed.map(notice)),
    ];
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

  async function makeTopic() {
    url.value = (await call("POST", "/api/topics")).url;
    hint.textContent = `Subscribe to ${url.value.split("//")[1]} in ntfy's app, and then press Add. It is not shown again.`;
  }

  const hint = h("p.soft.grow", "For a phone, ntfy needs no account.");
  const topic = h("div.row", hint, button(".small", "Make a private topic", makeTopic));
  const list = h("ul.list", { "aria-label": "Outputs" });
  const show = listIn(list, output);
  const adder = form(add, h("div.row", url, h("button", { type: "submit", "aria-label": "Add the address" }, "Add")));
  return {
    content: [list, adder, topic, h("div.row", h("p.soft.grow", "Seconds for which an alert's repeats are gathered"), cooldown)],
    update(stream) {
      show([...stream.outputs.entries()]);
      if (document.activeElement !== cooldown) cooldown.value = stream.cooldown;
    },
  };
}
