// What the views are made of.

import { h } from "../core/dom.js";
import { adjust, here, route } from "../core/route.js";
import { named, percent, rich, t } from "../core/words.js";
import { messageOf } from "./acting.js";
import { icon } from "./icons.js";

const TYPING_PAUSE = 150;
const TONES = {
  good: "verified succeeded promoted passing repaired better connected",
  warn: "needs_review waiting budget_exceeded trial offered",
  bad: "rejected failed denied failing unrepaired worse silent",
  busy: "running queued approved checking repairing",
};

export const toneOf = (name) => Object.keys(TONES).find((tone) => TONES[tone].split(" ").includes(name));
export const badge = (label, tone) => h("span.badge", { class: tone }, label);
export const standing = (name) => badge(named("is", name), toneOf(name));

/** Draws an answer of `ask` once there is one. */
export function show({ data, error }, draw) {
  if (error) return h("p.problem", { role: "alert" }, messageOf(error));
  return data === undefined ? h(".loading", { role: "img", "aria-label": t("loading") }) : draw(data);
}

export const heading = (view, ...tools) =>
  h("header.heading", h("div", h("h1", t(view)), h("p", t(`${view}.about`))), h(".tools", tools));

/** Its title is `key` in the catalogue, and the line that explains it is `key.about`. */
export const card = (key, body, { tools, wide } = {}) =>
  h(
    "section.card",
    { key, class: wide && "wide", "aria-label": t(key) },
    h("header", h("div", h("h2", t(key)), h("p", rich(`${key}.about`))), tools && h(".tools", tools)),
    body,
  );

/** Says that there is nothing yet, and what to do next. */
export const empty = (key, ...next) => h(".empty", h("p", rich(`${key}.empty`)), next);

export const list = (key, items, draw) => (items.length ? h("ul.list", items.map(draw)) : empty(key));

export const item = (key, main, details, ...end) =>
  h("li", { key }, h(".grow", h(".main", main), details && meta(details)), h(".tools", end));

export const meta = (parts) => h(".meta", parts.filter(Boolean).map((part) => h("span", part)));

export const table = (headings, rows) =>
  h(
    ".scroll",
    { tabindex: 0 },
    h(
      "table",
      h("thead", h("tr", headings.map((each) => h("th", { scope: "col" }, each)))),
      h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell))))),
    ),
  );

export const figures = (...pairs) =>
  h("dl.figures", pairs.filter(Boolean).map(([label, value, tone]) => h("div", h("dt", label), h("dd", { class: tone }, value))));

export const facts = (...pairs) =>
  h("dl.facts", pairs.filter((pair) => pair?.[1]).map(([label, value]) => [h("dt", label), h("dd", value)]));

export const bar = (label, share, tone) =>
  h("span.bar", h("progress", { class: tone, max: 1, value: share, "aria-label": label }), h("span", percent(share)));

export const toggle = (label, on, onclick) =>
  h("button.switch", { role: "switch", "aria-checked": on, "aria-label": label, onclick });

/** `options` are pairs of a value and its label. */
export const select = (label, options, chosen, choose) =>
  h(
    "select",
    { "aria-label": label, onchange: (event) => choose(event.target.value) },
    options.map(([value, text]) => h("option", { key: value, value, selected: value === chosen }, text)),
  );

export const segments = (label, options, chosen, choose) =>
  h(
    ".segments",
    { role: "group", "aria-label": label },
    options.map(([value, text, title]) =>
      h("button", { type: "button", "aria-pressed": value === chosen, title, onclick: () => value !== chosen && choose(value) }, text),
    ),
  );

let typing;
addEventListener("hashchange", () => clearTimeout(typing));

export function afterTyping(use) {
  return ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => use(target.value), TYPING_PAUSE);
  };
}

/** It keeps `text` in the address. */
export function searchBox(label, changes = { after: "", id: "" }) {
  const oninput = afterTyping((text) => adjust({ ...changes, text }));
  const input = { type: "search", placeholder: label, "aria-label": label, maxlength: 500, value: route().text ?? "", oninput };
  return h("label.search", icon("search"), h("input", input));
}

export function pager(next, name = "after") {
  const first = route()[name] && h("a.button", { href: here({ [name]: "" }) }, t("first"));
  return (first || next) && h(".pager", first, next && h("a.button", { href: here({ [name]: next }) }, t("next")));
}

export const row = (id, chosen, ...content) =>
  h("li", { key: id }, h("a.row", { href: here({ id }), "aria-current": id === chosen }, content));

/** A list beside its chosen item. A narrow screen shows one or the other. */
export const split = (master, chosen, detail) =>
  h(
    ".split",
    { class: route().id && "chosen" },
    h(".master.card", { key: route().after ?? "" }, master),
    chosen && h(".detail", { key: chosen }, h("a.back", { href: here({ id: "" }) }, icon("back"), t("back")), detail(chosen)),
  );
