// Builds elements. Strings always become text, so nothing that a user or a model wrote is markup.

/** `h("a.back", {href}, "text")`. A key with a hyphen, and `role`, is set as an attribute. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  if (tag === "button") element.type = "button";
  const properties = content[0]?.constructor === Object ? content.shift() : {};
  for (const [key, value] of Object.entries(properties)) {
    if (key.includes("-") || key === "role") element.setAttribute(key, value);
    else element[key] = value;
  }
  element.append(...content.flat().filter(Boolean));
  return element;
}

/** Writing the same text again would end a selection, and have a screen reader repeat it. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Returns a function that shows items in `parent`. An unchanged item keeps its element. */
export function listIn(parent, build, keyOf = JSON.stringify) {
  let shown = new Map();
  return (items) => {
    const wanted = new Map(items.map((item) => [keyOf(item), item]));
    for (const [key, element] of shown) if (!wanted.has(key)) element.remove();
    shown = new Map([...wanted].map(([key, item]) => [key, shown.get(key) ?? build(item)]));
    [...shown.values()].forEach((element, place) => {
      if (parent.children[place] !== element) parent.insertBefore(element, parent.children[place] ?? null);
    });
  };
}

export function toast(text) {
  const line = h("p", text);
  const all = document.getElementById("toasts");
  all.append(line);
  if (all.children.length > 3) all.firstChild.remove();
  setTimeout(() => line.remove(), 6000);
}

export function button(selector, label, action, properties = {}) {
  const onclick = async () => {
    try {
      await action();
    } catch (error) {
      toast(error.message);
    }
  };
  return h(`button${selector}`, { onclick, ...properties }, label);
}

export const submit = (label) => h("button.primary", { type: "submit" }, label);

/** A form that runs one `action` at a time, and shows why that failed. */
export function form(action, ...content) {
  const error = h("p.error", { role: "alert" });
  const element = h("form.stack", ...content, error);
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    error.textContent = "";
    try {
      await action(event.submitter);
    } catch (failure) {
      if (failure.name !== "AbortError") error.textContent = failure.message;
    }
    element.ariaBusy = "false";
  };
  return element;
}

/** Opens a dialog. `build` is given the function that closes it. */
export function dialog(title, build) {
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() });
  element.append(h("div.stack", h("h2", title), build(() => element.close())));
  document.body.append(element);
  element.showModal();
  return element;
}

/** Returns a tab list and its panels. The arrow keys move between the tabs. */
export function tabs(label, panels, onChange = () => {}) {
  const names = Object.keys(panels);
  const buttons = names.map((name) => h("button", { role: "tab", onclick: () => select(name) }, name));
  const bodies = names.map((name) => h("div", { role: "tabpanel", "aria-label": name }, panels[name]));
  function select(chosen) {
    names.forEach((name, place) => {
      buttons[place].ariaSelected = String(name === chosen);
      buttons[place].tabIndex = name === chosen ? 0 : -1;
      bodies[place].hidden = name !== chosen;
    });
    onChange(chosen);
  }
  function onkeydown(event) {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (!step) return;
    const next = buttons.at((buttons.indexOf(event.target) + step) % buttons.length);
    next.focus();
    next.click();
  }
  select(names[0]);
  return [h("div", { role: "tablist", "aria-label": label, onkeydown }, buttons), ...bodies];
}
