import { h } from "../core/dom.js";
import { link } from "../core/route.js";
import { steadyRows } from "../core/steady.js";
import { ask } from "../core/store.js";
import { lastPart, named, t, when } from "../core/words.js";
import { decision } from "../parts/acting.js";
import { card, facts, meta, show, standing } from "../parts/blocks.js";
import { diff } from "../parts/diff.js";
import { term } from "../parts/terms.js";
import { patchState, titleOf } from "./goal.js";

// The requests that would put a goal's patch somewhere.
const WITH_PATCH = ["apply_patch", "commit_patch", "install_version"];

/** A token's name, and the part of Genesis that acted for it. */
export const askerOf = ({ source, asked_by: name }) => (name && source && source !== "user" ? `${source} (${name})` : name || source);

function patch({ name, goal: id }) {
  const state = (goal) => name === "apply_patch" && patchState(goal);
  return show(ask("goals/one", { id }, { seconds: 5 }), (goal) => [
    h(".tools", standing(goal.standing), h("b", titleOf(goal)), h("span.muted", { title: goal.repo }, lastPart(goal.repo)), state(goal)),
    goal.patch && diff(goal.patch),
  ]);
}

function request(row) {
  const { id, name, summary, realm, risk, history, goal, arguments: given } = row.value;
  const whole = h("details", h("summary", summary), facts(...Object.entries(given).map(([key, value]) => [key, h("pre", value)])));
  const details = [
    t("approvals.by", { source: askerOf(row.value) }),
    term(named("realm", realm), `realm.${realm}.about`),
    named("risk", risk),
    when(history[0].time),
    goal && h("a", { href: link({ view: "goals", id: goal }) }, t("approvals.goal")),
  ];
  const decide = (how, outcome, look) => decision(row, outcome, t(`approvals.${how}`), `actions/${how}`, { id }, { look, done: t(`is.${outcome}`) });
  return h(
    "li",
    { key: id },
    h(".grow", h(".main", whole), meta(details)),
    h(".tools", decide("deny", "denied"), decide("approve", "approved", "primary")),
    WITH_PATCH.includes(name) && h(".offered", patch(row.value)),
  );
}

export function approvals() {
  const waiting = ask("actions/waiting").data;
  if (!waiting?.length) return null;
  return h(".approvals", card("approvals", h("ul.list", steadyRows(["approvals"], waiting, ({ id }) => id).map(request))));
}
