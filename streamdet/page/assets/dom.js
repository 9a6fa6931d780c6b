// Building blocks. Text enters the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const embedded = JSON.parse(byId("data").textContent);
const present = (child) => child !== null && child !== undefined && child !== false;

function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(present));
  return node;
}

/** Replaces what a container holds, unless it would look the same: a refresh must not take away focus or a selection. */
function fill(container, ...children) {
  const fresh = el("div", {}, ...children);
  if (fresh.innerHTML === container.innerHTML) return;
  const focused = container.contains(document.activeElement) ? document.activeElement.dataset.key : undefined;
  container.replaceChildren(...fresh.childNodes);
  if (focused !== undefined) container.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

const button = (label, onclick, attributes = {}) =>
  el("button", { type: "button", "data-key": label, onclick, ...attributes }, label);
const empty = (text) => el("p", { class: "empty" }, text);
const pill = (text, tone = "") => el("span", { class: `pill ${tone}` }, text);

/** One of `options`, which are [value, label]: a row of buttons for a few, a menu for more. */
function choice(name, options, chosen, choose, menu = options.length > 4) {
  if (options.length < 2) return null;
  if (menu) {
    const onchange = (event) => choose(options[event.target.selectedIndex][0]);
    const items = options.map(([value, label]) => el("option", { selected: value === chosen ? "" : undefined }, label));
    return el("select", { "aria-label": name, "data-key": name, onchange }, items);
  }
  const buttons = options.map(([value, label]) => button(label, () => choose(value), { "aria-pressed": value === chosen }));
  return el("div", { class: "segments", role: "group", "aria-label": name }, buttons);
}

function tile(name, figure, hint, tone = "") {
  return el("div", { class: `tile ${tone}` },
    el("dt", {}, name), el("dd", { class: "figure" }, figure), el("dd", { class: "hint" }, hint));
}

/** `columns` are [heading, class]. */
function table(columns, rows) {
  const head = el("tr", {}, columns.map(([heading, kind]) => el("th", { scope: "col", class: kind }, heading)));
  const body = rows.map((row) => el("tr", {}, row.map((cell, i) => el("td", { class: columns[i][1] }, cell))));
  return el("div", { class: "scroll" }, el("table", {}, el("thead", {}, head), el("tbody", {}, body)));
}

/** Follows the system's light or dark setting until the button is pressed. */
function startTheme(redraw) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    byId("theme").textContent = dark ? "Light" : "Dark";
    redraw();
  };
  system.addEventListener("change", () => apply(system.matches));
  byId("theme").addEventListener("click", () => apply(document.documentElement.dataset.theme !== "dark"));
  apply(system.matches);
}
