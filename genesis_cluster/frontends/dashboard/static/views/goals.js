import { h } from "../core/dom.js";
import { adjust, route } from "../core/route.js";
import { firstChoice } from "../core/steady.js";
import { ask } from "../core/store.js";
import { lastPart, named, t, when } from "../core/words.js";
import { empty, heading, meta, pager, row, searchBox, select, show, split } from "../parts/blocks.js";
import { icon } from "../parts/icons.js";
import { approvals } from "./approvals.js";
import { goalDetail, titleOf } from "./goal.js";
import { openNewGoal } from "./new-goal.js";
import { verdictOf } from "./peer-work.js";

const STANDINGS = "running queued waiting verified needs_review rejected failed budget_exceeded cancelled".split(" ");

export function goals() {
  const { id, after, text, standing: wanted = "" } = route();
  const page = ask("goals/page", { after, text, standing: wanted }, { keep: true });
  const chosen = id ?? firstChoice(["goal", after, text, wanted], () => page, (data) => data.goals[0]?.id);
  const start = () => h("button.button.primary", { onclick: openNewGoal }, icon("plus"), t("goal.new"));
  const line = (goal) =>
    row(goal.id, chosen, h(".grow", h(".main", titleOf(goal)), meta([lastPart(goal.repo), goal.asked_by !== "owner" && goal.asked_by, when(goal.created)])), verdictOf(goal));
  const options = [["", t("goals.all")], ...STANDINGS.map((name) => [name, named("is", name)])];
  const master = [
    h(".filters", searchBox(t("goals.filter")), select(t("status"), options, wanted, (value) => adjust({ standing: value, after: "", id: "" }))),
    show(page, (data) => (data.goals.length ? [h("ul.rows", data.goals.map(line)), pager(data.next)] : empty("filter"))),
  ];
  const isNew = page.data && !chosen && !text && !wanted && !after;
  return [heading("goals", !isNew && start()), approvals(), isNew ? h(".card", empty("goals", start())) : split(master, chosen, goalDetail)];
}
