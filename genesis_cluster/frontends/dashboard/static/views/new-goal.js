import { h } from "../core/dom.js";
import { link } from "../core/route.js";
import { ONCE, ask, redraw } from "../core/store.js";
import { said, t } from "../core/words.js";
import { act, isUnderWay, messageOf } from "../parts/acting.js";
import { segments } from "../parts/blocks.js";

const ROUTES = { repair: "goals/start", verify: "goals/verify" };
// The field that each of the node's refusals is about.
const AT_FAULT = {
  no_repo: "repo",
  no_commits: "repo",
  no_change: "base",
  no_merge_base: "base",
  bad_revision: "base",
  no_tests: "test",
  bad_test_command: "test",
};

const dialog = () => document.getElementById("new-goal");
let kind = "repair";
let problem = null;

export function openNewGoal() {
  problem = null;
  dialog().showModal();
  redraw();
}

function fieldAtFault({ code, message }, { head }) {
  return code === "bad_revision" && head && message.slice(1).startsWith(`${head.trim()}'`) ? "head" : AT_FAULT[code];
}

async function onsubmit(event) {
  event.preventDefault();
  const form = event.target;
  const values = Object.fromEntries(new FormData(form));
  const { data, error } = await act(ROUTES[kind], values, { quiet: true });
  problem = error && { ...error, field: fieldAtFault(error, values) };
  redraw();
  if (problem?.field) form.elements[problem.field].focus();
  if (!data) return;
  form.reset();
  dialog().close();
  location.hash = link({ view: "goals", id: data.id });
}

function choose(chosen) {
  kind = chosen;
  problem = null;
  redraw();
}

function field(key, control) {
  if (control.name === problem?.field) control.setAttribute("aria-invalid", true);
  return h("label.field", { key }, h("span", t(key)), control, h("small", t(`${key}.about`)));
}

const input = (name, placeholder) => h("input", { name, placeholder, spellcheck: "false" });

export function newGoalForm() {
  const repos = (dialog()?.open && ask("goals/repos", {}, { seconds: ONCE }).data) || [];
  const busy = isUnderWay(ROUTES[kind]);
  const notice = busy && ask("actions/pulse").data?.notice;
  return h(
    "dialog.sheet",
    { id: "new-goal", "aria-label": t("goal.new") },
    h(
      "form",
      { onsubmit },
      h("h2", t("goal.new")),
      segments(t("goal.kind"), [["repair", t("goal.repair")], ["verify", t("goal.verify")]], kind, choose),
      field("goal.repo", h("input", { name: "repo", required: true, autofocus: true, list: "repos", value: repos[0], spellcheck: "false" })),
      h("datalist", { id: "repos" }, repos.map((value) => h("option", { value }))),
      kind === "repair" && field("goal.words", h("textarea", { name: "description", rows: 3 })),
      kind === "verify" && h(".pair", field("goal.base", input("base")), field("goal.head", input("head"))),
      field("goal.test", input("test", "python -m pytest")),
      h(
        "details.options",
        h("summary", t("goal.options")),
        field("goal.targets", h("textarea", { name: "targets", rows: 2, spellcheck: "false" })),
        kind === "verify" && field("goal.allow", input("allow")),
      ),
      notice && h("p.notice", said(notice)),
      problem && h("p.problem", { role: "alert" }, problem.field && h("b", `${t(`goal.${problem.field}`)}: `), messageOf(problem)),
      h(
        ".tools",
        h("button.button", { type: "button", onclick: () => dialog().close() }, t("close")),
        h("button.button.primary", { "aria-busy": busy }, t("goal.start")),
      ),
    ),
  );
}
