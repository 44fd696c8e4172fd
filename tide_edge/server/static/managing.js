// The dialogs that rename and delete a stream.
import { stopSending } from "./camera.js";
import { button, dialog, form, h, submit } from "./dom.js";
import { change, remove } from "./store.js";

export function editStream(stream) {
  const name = h("input", { value: stream.name, maxLength: 64, required: true });
  const url = h("input", { placeholder: stream.source, autocomplete: "off", spellcheck: false });
  const hint = h("p.soft", "Leave this empty to keep the present URL, whose password is never shown.");
  dialog("Edit the stream", (close) =>
    form(
      () => change(stream.id, { name: name.value, source: url.value.trim() || null }).then(close),
      h("label", "Name", name),
      stream.kind === "url" && [h("label", "New URL", url), hint],
      h("div.row.end", button("", "Cancel", close), submit("Save")),
    ),
  );
  name.select();
}

export function deleteStream(stream) {
  dialog(`Delete ${stream.name}?`, (close) => {
    function confirm() {
      close();
      stopSending(stream.id);
      location.hash = "#/";
      return remove(stream.id);
    }
    const upload = stream.kind === "upload" ? ", and so is the uploaded file" : "";
    return [
      h("p", `Its memory, pictures, alerts and chat are deleted for good${upload}.`),
      h("div.row.end", button("", "Cancel", close), button(".danger", "Delete for good", confirm)),
    ];
  });
}
