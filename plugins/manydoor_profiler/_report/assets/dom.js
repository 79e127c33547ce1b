// Building blocks. Recorded text reaches the page only through `visible`, and never as markup.
"use strict";

const page = JSON.parse(document.getElementById("data").textContent);

// Control characters, and those that reorder, hide or break the text around them.
const UNSEEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/g;

/** Return a value as text, with each unseen character spelt out. */
function visible(value) {
  const spelt = (character) => "\\u" + character.charCodeAt(0).toString(16).padStart(4, "0");
  return String(value).replaceAll("\r\n", "\n").replace(UNSEEN, spelt);
}

/** Make an element such as "p.note". Children are nodes, texts or lists. Absent ones are skipped. */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child || child === 0) element.append(visible(child));
  }
  return element;
}

/** Set an element's properties, and return it. */
function withProperties(element, properties) {
  return Object.assign(element, properties);
}

function button(selector, label, onclick) {
  return withProperties(make(selector, label), { type: "button", onclick });
}

/** Make a part of a view. `sectionLinks` finds it by its heading. */
function section(heading, ...children) {
  return make("section", make("h2", heading), children);
}

/** Make a row that opens. Its content is built when it is first opened. */
function disclosure(selector, summary, content) {
  const details = make(selector, make("summary", summary));
  details.addEventListener("toggle", () => details.append(make("div.opened", content())), { once: true });
  return details;
}

/** Make a list of all items, or of a few with a button that shows the rest. */
function shortList(items, few, row) {
  const list = make("div.rows", few.map(row));
  if (few.length < items.length) {
    const showAll = () => list.replaceChildren(...items.map(row));
    list.append(button("button.more", `Show all ${items.length}`, showAll));
  }
  return list;
}

/** Show any JSON value: an object as a table of names and values. */
function facts(value) {
  if (value === null || typeof value !== "object") return make("code", String(value));
  if (Array.isArray(value)) return value.map((item) => make("div", facts(item)));
  const pairs = Object.entries(value).map(([name, item]) => [make("dt", name), make("dd", facts(item))]);
  return make("dl.facts", pairs);
}

/** Show `file:line`, with the folder paler than the rest. */
function place(text) {
  const name = fileName(text);
  return make("span.place", make("span.folder", text.slice(0, -name.length)), make("wbr"), name);
}

function fileName(text) {
  return text.slice(text.lastIndexOf("/") + 1);
}

/** Make a box that spans a part of its parent's width. Both numbers are fractions. */
function bar(selector, width, left = 0) {
  const element = make(selector);
  element.style.width = `${100 * width}%`;
  if (left) element.style.left = `${100 * left}%`;
  return element;
}

/** Return how a profile ended: "failed", "refused", "running", "skipped" or "ok". */
function outcome(profile) {
  return profile.state === "ok" && profile.status >= 400 ? "refused" : profile.state;
}

function outcomeBadge(profile) {
  const badge = make("span.badge", profile.state === "running" ? "unfinished" : (profile.status ?? profile.state));
  badge.dataset.tone = outcome(profile);
  return badge;
}

/** Give an element the colour of a collector's events. */
function coloured(element, collector) {
  const kinds = { sql: "sql", templates: "library", debug_page: "library", logs: "waiting", other: "project" };
  return ofKind(element, kinds[collector] ?? "call");
}

/** Give an element the colour of a kind of time, such as "sql" or "waiting". */
function ofKind(element, kind) {
  element.dataset.kind = kind;
  return element;
}

function duration(ms) {
  if (ms >= 1000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms > 0 && ms < 0.1) return "<0.1 ms";
  return `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
}

function percent(fraction) {
  return `${Math.round(100 * fraction)}%`;
}

function counted(number, singular, plural = singular + "s") {
  return `${number.toLocaleString("en")} ${number === 1 ? singular : plural}`;
}

/** Return an ISO time without its zone, which is that of the machine that made the page. */
function moment(time) {
  return time.slice(0, 19).replace("T", " ");
}

function total(items, measure) {
  return items.reduce((sum, item) => sum + measure(item), 0);
}
