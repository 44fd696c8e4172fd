// Questions, and their answers as they are written.
import { call, pathOf, recordsOf, request } from "./api.js";
import { button, form, h, submit } from "./dom.js";
import { atItsMiddle, thumbnail } from "./moments.js";
import { isUsable } from "./store.js";
import { sentence } from "./wording.js";

const SUGGESTIONS = ["What is happening now?", "What happened?", "When did a person come?"];
const MOST_EVIDENCE = 12;

export function chatPanel(id, viewer) {
  const input = h("input", { required: true, autocomplete: "off", placeholder: "Ask about any moment", "aria-label": "Question" });
  const [send, stop] = [submit("Ask"), button("", "Stop", () => asking.abort(), { hidden: true })];
  const asker = form(ask, h("div.row", input, send, stop));
  const suggest = (text) => button(".small", text, () => ((input.value = text), send.click()));
  const blank = h("div.stack.blank", "Answers show the moments that they rest on.", h("div.row.wrap.suggestions", SUGGESTIONS.map(suggest)));
  const log = h("div.stack", { role: "log", "aria-label": "Answers" });
  const clear = button(".small", "Clear chat", () => call("DELETE", pathOf(id, "chat")).then(() => show([])), { hidden: true });
  const scroll = h("div.scroll.stack", blank, log, h("div.row.end", clear));
  let asking = null, hasHistory = false;

  function settle() {
    clear.hidden = !log.children.length || Boolean(asking);
    blank.hidden = log.children.length > 0;
    scroll.scrollTop = scroll.scrollHeight;
  }

  function exchange(question) {
    const [text, note, evidence] = [h("p.answer"), h("p.soft"), h("div.moments")];
    const finish = (answer) => {
      text.textContent = answer.text;
      const notes = [answer.understood && `Understood as: ${answer.understood}.`, answer.truncated && "The answer was cut short."];
      note.textContent = notes.filter(Boolean).join(" ");
      evidence.replaceChildren(...answer.evidence.slice(0, MOST_EVIDENCE).map((span) => thumbnail(viewer, atItsMiddle(span))));
    };
    return { element: h("div.stack.exchange", h("p.asked", question), text, note, evidence), text, note, finish };
  }

  function show(answers) {
    const shown = answers.map((answer) => ({ answer, ...exchange(answer.question) }));
    shown.forEach(({ answer, finish }) => finish(answer));
    log.replaceChildren(...shown.map(({ element }) => element));
    settle();
  }

  async function ask() {
    const question = input.value;
    const { element, text, note, finish } = exchange(question);
    asking = new AbortController();
    [input.value, note.textContent, send.hidden, stop.hidden] = ["", "Thinking…", true, false];
    element.ariaBusy = "true";
    log.append(element);
    settle();
    try {
      const response = await request("POST", pathOf(id, "chat"), { question, stream: true }, asking.signal);
      for await (const record of recordsOf(response)) {
        if (record.event === "answer") finish(record);
        else if (record.event === "progress") note.textContent = `${sentence(record.message).slice(0, -1)}…`;
        else [text.textContent, note.textContent] = [text.textContent + record.text, ""];
        settle();
      }
    } catch (error) {
      if (error.name === "AbortError") note.textContent = "Stopped.";
      else [note.className, note.textContent, input.value] = ["error", error.message, input.value || question];
    }
    [asking, element.ariaBusy, send.hidden, stop.hidden] = [null, "false", false, true];
    if (document.activeElement === document.body) input.focus();
    settle();
  }

  input.addEventListener("keydown", (event) => event.key === "Escape" && asking?.abort());
  asker.classList.add("bar");
  return {
    content: [scroll, asker],
    update: (stream) => (send.disabled = !isUsable(stream)),
    onShow: (isShown) => isShown && settle(),
    close: () => asking?.abort(),
    async refresh() {
      if (hasHistory) return;
      const answers = await call("GET", pathOf(id, "chat"));
      if (!asking) show(answers);
      hasHistory = !asking;
    },
  };
}
