// Chooses the view from the address and the server's state.
import { addStream } from "./adding.js";
import { signIn } from "./api.js";
import { form, h, setText, submit, toast } from "./dom.js";
import { overview } from "./overview.js";
import { connect, store, streamWith } from "./store.js";
import { streamView } from "./stream.js";
import { sentence, size } from "./wording.js";

const [main, banner, add] = ["main", "#banner", "#add"].map((selector) => document.querySelector(selector));
let shown = {};

function signInView() {
  const token = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const enter = async () => {
    await signIn(token.value);
    if (location.pathname === "/") await connect();
    else location.reload();
  };
  const element = form(
    enter,
    h("h1", { tabIndex: -1 }, "Sign in"),
    h("p", "Open the link that the server printed when it started, or give the token. That is in the file named token, in the server's data folder."),
    h("input", { hidden: true, autocomplete: "username", value: "tide-edge" }), // for password managers
    h("label", "Token", token),
    submit("Sign in"),
  );
  element.classList.add("card", "welcome");
  return { element };
}

function missingView() {
  const back = h("a", { href: "#/" }, "See all streams");
  return { element: h("div.card.stack.welcome", h("h1", { tabIndex: -1 }, "This stream is gone"), back) };
}

function wantedView() {
  const id = location.hash.match(/^#\/streams\/(\w+)/)?.[1];
  if (store.link === "refused") return ["sign-in", signInView];
  if (!store.status) return [];
  if (!id) return ["overview", overview];
  return streamWith(id) ? [id, () => streamView(id)] : ["missing", missingView];
}

function bannerText() {
  if (store.link === "gone") return "The server cannot be reached. Trying again…";
  const { name, state, downloaded, message } = (store.link === "open" && store.status.model) || {};
  if (state === "downloading") return `Downloading the model ${message}: ${size(downloaded)} so far. This happens only once.`;
  if (state === "failed") return `${sentence(message)} Trying again shortly.`;
  return state === "loading" ? `Loading the model ${name}…` : "";
}

function render() {
  const [key, build] = wantedView();
  const isNew = key && key !== shown.key;
  const isFirst = !shown.key;
  if (isNew) {
    shown.close?.();
    shown = { key, ...build() };
    main.replaceChildren(shown.element);
  }
  shown.update?.();
  if (isNew && !isFirst) [...main.querySelectorAll("h1")].find((title) => title.offsetParent)?.focus();
  setText(banner, bannerText());
  banner.classList.toggle("bad", store.link === "gone" || store.status?.model.state === "failed");
  document.body.classList.toggle("gone", store.link === "gone");
  add.hidden = store.link !== "open";
}

add.onclick = addStream;
addEventListener("hashchange", render);
store.addEventListener("change", render);
store.addEventListener("notice", ({ detail }) => {
  toast(`${detail.stream}: ${detail.condition}. ${detail.description}`);
  shown.onNotice?.();
});

// The link that the server prints has the token after the #, where no log or proxy sees it.
async function followLink() {
  const token = location.hash.match(/^#token=(.+)/)?.[1];
  if (!token) return false;
  history.replaceState(null, "", "/");
  await signIn(token).catch((error) => toast(error.message));
  return true;
}

// Pasting the link into a tab that shows the page already does not load that again.
addEventListener("hashchange", async () => (await followLink()) && store.link === "refused" && connect());
await followLink();
connect();
