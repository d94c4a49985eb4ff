// Controls that change something on the node, and the note that says how it went.

import { h } from "../core/dom.js";
import { redraw, send } from "../core/store.js";
import { said, t } from "../core/words.js";
import { icon } from "./icons.js";

const NOTE_SECONDS = 8;
const underWay = new Set();
let note = null;

export const messageOf = (error) => said(error.message ?? t("error.offline"));
export const isUnderWay = (path) => [...underWay].some((key) => key.startsWith(`${path} `));
const keyOf = (path, body) => `${path} ${JSON.stringify(body ?? {})}`;

function tell(fresh) {
  note = fresh;
  // An error stays until it is dismissed.
  if (fresh?.done) setTimeout(() => note === fresh && tell(null), NOTE_SECONDS * 1000);
  redraw();
}

/** `done` is said afterwards, and sending `undo` takes it back. With `quiet`, the caller shows errors. */
export async function act(path, body, { done, undo, undoPath = path, quiet } = {}) {
  const key = keyOf(path, body);
  if (underWay.has(key)) return {};
  underWay.add(key);
  tell(null);
  const answer = await send(path, body);
  underWay.delete(key);
  const back = undo && (() => act(undoPath, undo, { done: t("undone") }));
  tell(answer.error ? !quiet && { error: answer.error } : done && { done, back });
  return answer;
}

/** By the second click of a double click, the button under the pointer may be another, or do the opposite. */
export const firstClick = (handle) => (event) => event.detail < 2 && handle();

export function action(label, path, body, { look, sure, then, ...options } = {}) {
  async function press() {
    if (sure && !confirm(sure)) return;
    if ("data" in (await act(path, body, options))) then?.();
  }
  const busy = underWay.has(keyOf(path, body));
  return h("button.button", { type: "button", class: look, "aria-busy": busy, onclick: firstClick(press) }, label);
}

/** One of the buttons of a row of `steadyRows`. The first that is pressed is its outcome, and disables them all. */
export function decision(row, outcome, label, path, body, { look, done } = {}) {
  async function press() {
    if (row.outcome) return;
    Object.assign(row, { outcome, pending: true });
    const { error } = await act(path, body, { done });
    Object.assign(row, { outcome: error ? null : outcome, pending: false });
    redraw();
  }
  const state = { "aria-disabled": Boolean(row.outcome), "aria-pressed": row.outcome === outcome };
  return h("button.button", { type: "button", class: look, ...state, onclick: firstClick(press) }, label);
}

/** `notice` is what the node's client last had to say. Neither moves the page. */
export function noteBar(notice) {
  const close = { "aria-label": t("close"), onclick: () => tell(null) };
  const words = note && h("span", note.error ? messageOf(note.error) : note.done);
  const back = note?.back && h("button.link", { onclick: firstClick(note.back) }, t("undo"));
  return h(
    ".notes",
    { role: "status" },
    notice && h("p.aside", said(notice)),
    note && h(".note", { class: note.error && "bad" }, words, back, h("button.bare", close, icon("cross"))),
  );
}
