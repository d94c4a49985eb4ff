// One goal: its verdict, what to look at, its patch, the evidence and its plan.

import { h } from "../core/dom.js";
import { ask } from "../core/store.js";
import { clock, lastPart, named, number, percent, said, seconds, t, when } from "../core/words.js";
import { action } from "../parts/acting.js";
import { badge, card, facts, figures, meta, show, standing } from "../parts/blocks.js";
import { icon } from "../parts/icons.js";
import { term } from "../parts/terms.js";
import { evidence, strength } from "./evidence.js";
import { annotatedDiff, findings, nearestMiss, suspects } from "./findings.js";
import { peerWork, verdictOf } from "./peer-work.js";

// Each stage, and the event that shows that it was reached.
const STAGES = { baseline: "baseline_taken", survey: "surveyed", search: "batch_tried", evaluate: "judged" };
const SEARCH = Object.keys(STAGES).indexOf("search");

export const titleOf = (goal) => goal.title || t("goal.untitled");

export const goalDetail = (id) =>
  show(ask("goals/one", { id }, { seconds: 1 }), (goal) => [
    summary(goal),
    findings(goal),
    // Whoever handed a change in knows it already, so there the evidence comes first.
    goal.submitted ? [evidence(goal), patch(goal), journalCard(goal)] : [suspects(goal), nearestMiss(goal), patch(goal), evidence(goal), plan(goal)],
  ]);

/** What has become of the patch in the user's files. */
export const patchState = ({ patch_state: state }) =>
  state && state !== "unapplied" && term(badge(t(`tree.${state}`), state === "applied" && "good"), `tree.${state}.about`);

function buttons({ id, done, patch_state: state }) {
  if (!done) return action(t("goal.cancel"), "goals/cancel", { id });
  if (state === "applied") return action(t("undo"), "goals/undo", { id }, { done: t("goal.undone") });
  return ["unapplied", "reverted"].includes(state) && action(t("goal.apply"), "goals/apply", { id }, { look: "primary", done: t("goal.written") });
}

function summary(goal) {
  const verdict = h(".verdict", term(verdictOf(goal), goal.judge ? "peer.says.about" : `is.${goal.standing}.about`), patchState(goal));
  const details = [h("span", { title: goal.repo }, lastPart(goal.repo)), h("code", goal.id), when(goal.created), goal.asked_by && t("approvals.by", { source: goal.asked_by })];
  return h(
    "section.card.summary",
    h("header", h("div", verdict, h("h2", titleOf(goal)), meta(details)), h(".tools", buttons(goal))),
    goal.description.trim() !== goal.title && goal.description && h("p.prose", goal.description),
    !goal.submitted && stages(goal),
    peerWork(goal),
    goal.activity && h("p.notice", { "aria-live": "polite" }, said(goal.activity)),
    goal.reasons.map((reason) => h("p.reason", said(reason))),
  );
}

function stages({ events, done, standing: now, patch: found }) {
  const reached = Object.values(STAGES).map((event) => events.includes(event));
  // Search and evaluation take turns until the end, so a goal that is running has got to the search at most.
  const current = now === "running" ? Math.min(SEARCH, reached.lastIndexOf(true) + 1) : -1;
  const failed = { search: done && !found, evaluate: now === "rejected" };
  const stage = (name, place) => {
    const look = place === current ? "current" : reached[place] && (done || place < SEARCH) && (failed[name] ? "failed" : "passed");
    const mark = look === "passed" ? icon("check") : look === "failed" ? icon("cross") : place + 1;
    return h("li", { class: look, "aria-current": place === current && "step" }, h("b", mark), term(t(`stage.${name}`), `stage.${name}.about`));
  };
  return h("ol.stages", Object.keys(STAGES).map(stage));
}

function patch(goal) {
  if (!goal.patch) return null;
  const body = [strength(goal), annotatedDiff(goal)];
  if (goal.submitted) return card("change", body);
  return card("patch", body, { tools: goal.proposer && term(badge(named("proposer", goal.proposer)), "proposer.about") });
}

function journalLines({ journal, earlier_lines: earlier }) {
  const line = (each) => h("li", h("time", clock(each.time)), h("b", named("event", each.event)), h("span", each.summary));
  return [earlier > 0 && h("p.muted", t("more", { count: earlier })), h("ol.journal", journal.map(line))];
}

const journalCard = (goal) => card("journal", journalLines(goal));

function plan(goal) {
  const { done, usage, expectation, steps, recalled } = goal;
  const forecast = expectation?.chosen;
  const step = (each) => h("li", h("span.grow", each.text), standing(done && each.standing === "open" ? "unchecked" : each.standing));
  return card("plan", [
    figures(
      [t("usage.seconds"), seconds(usage?.seconds ?? 0)],
      [term(t("usage.candidates"), "usage.candidates.about"), number(usage?.candidates ?? 0)],
      [t("usage.model_tokens"), number(usage?.model_tokens ?? 0)],
      forecast && [term(t("plan.chance"), "plan.chance.about"), percent(forecast.success)],
    ),
    facts([term(t("plan.order"), "plan.order.about"), expectation?.alternatives.length > 0 && forecast.plan], [t("plan.recalled"), recalled]),
    steps.length > 0 && h("ol.steps", steps.map(step)),
    journalLines(goal),
  ]);
}
