// The dialog that adds a stream.
import { call, upload } from "./api.js";
import { openCamera, startSending } from "./camera.js";
import { button, dialog, form, h, submit, tabs } from "./dom.js";
import { keep, store } from "./store.js";
import { percent, size } from "./wording.js";

/** `add` gets the name, if one was typed, and returns the new stream. */
function way(close, label, add, ...fields) {
  const name = h("input", { maxLength: 64, placeholder: "Optional" });
  const action = async () => {
    const { id } = await add(name.value.trim() ? { name: name.value } : {});
    close();
    location.hash = `#/streams/${id}`;
  };
  return form(action, ...fields, h("label", "Name", name), h("div.row.end", button("", "Cancel", close), submit(label)));
}

function byUrl(close) {
  const url = h("input", { required: true, autofocus: true, autocomplete: "off", spellcheck: false });
  url.placeholder = "rtsp://user:password@192.168.1.20/stream";
  const add = (named) => keep(call("POST", "/api/streams", { source: url.value, ...named }));
  const hint = h("p.soft", "RTSP, RTMP or HTTP. A camera's smaller stream is enough, and is lighter to decode.");
  return way(close, "Add camera", add, h("label", "URL", url), hint);
}

function byUpload(close, signal) {
  const most = store.status.max_upload;
  const file = h("input", { type: "file", required: true });
  const progress = h("progress", { hidden: true, value: 0, "aria-label": "Upload" });
  const hint = h("p.soft", `A video or a sound file of up to ${size(most)}.`);
  function onProgress(share) {
    progress.value = share;
    hint.textContent = `Uploading… ${percent(share)}`;
  }
  async function add(named) {
    const [chosen] = file.files;
    if (chosen.size > most) throw new Error(`The file has ${size(chosen.size)}, and the limit is ${size(most)}.`);
    const before = hint.textContent;
    progress.hidden = false;
    try {
      return await keep(upload(chosen, { filename: chosen.name, ...named }, onProgress, signal));
    } finally {
      [progress.hidden, hint.textContent] = [true, before];
    }
  }
  return way(close, "Upload", add, h("label", "File", file), hint, progress);
}

function byBrowser(close) {
  const audio = h("input", { type: "checkbox" });
  async function add(named) {
    const media = await openCamera(audio.checked);
    try {
      const stream = await keep(call("POST", "/api/streams", { kind: "browser", audio: audio.checked, ...named }));
      startSending(stream.id, media);
      return stream;
    } catch (error) {
      media.getTracks().forEach((track) => track.stop());
      throw error;
    }
  }
  const hint = h("p.soft", "This device sends its camera for as long as the page stays open.");
  return way(close, "Start camera", add, hint, h("label.check", audio, "Use the microphone too"));
}

export function addStream() {
  const leaving = new AbortController();
  const build = (close) =>
    tabs("Source", { "Camera URL": byUrl(close), "Video file": byUpload(close, leaving.signal), "This device": byBrowser(close) });
  dialog("Add a stream", build).addEventListener("close", () => leaving.abort());
}
