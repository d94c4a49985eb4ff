import { h } from "../core/dom.js";
import { link, route } from "../core/route.js";
import { ask } from "../core/store.js";
import { percent, t } from "../core/words.js";
import { action } from "../parts/acting.js";
import { card, item, list, pager, show, standing } from "../parts/blocks.js";
import { term } from "../parts/terms.js";

const side = (look, sign, code) => code.trimEnd().split("\n").map((line) => h(".line", { class: look }, ` ${sign} ${line}`));

const PRECEDENTS_SHOWN = 5;

function precedent({ source, accepted }) {
  const [kind, id = ""] = source.split(" ");
  const origin = kind === "goal" ? h("a", { href: link({ view: "goals", id }) }, t("schemas.goal", { id })) : t("schemas.commit", { id: id.slice(0, 8) });
  return [origin, !accepted && ` (${t("is.undone")})`];
}

function schema({ id, rules, precedents, project, stage, confidence, tried, passed, retired_by_user: restore }) {
  const rewrite = h(".diff", h("div", rules.map((rule) => [side("removed", "-", rule.before), side("added", "+", rule.after)])));
  const details = [h("code", id), project, t("schemas.confidence", { share: percent(confidence) }), tried > 0 && t("record", { passed, tried })];
  const more = precedents.length - PRECEDENTS_SHOWN;
  details.push(...precedents.slice(0, PRECEDENTS_SHOWN).map(precedent), more > 0 && t("more", { count: more }));
  const change = action(t(restore ? "schemas.restore" : "schemas.retire"), "learning/retire", { id, restore }, { done: t("saved"), undo: { id, restore: !restore } });
  return item(id, rewrite, details, term(standing(stage), "stage.about"), change);
}

const skill = ({ name, description, successes, failures, stage }) =>
  item(name, h("code", name), [description, successes + failures > 0 && t("record", { passed: successes, tried: successes + failures })], stage && standing(stage));

export const schemas = () => [
  card("schemas", show(ask("learning/schemas", { after: route().after }, { seconds: 5 }), (page) => [list("schemas", page.schemas, schema), pager(page.next)])),
  card("skills", show(ask("system/tools", {}, { seconds: 30 }), ({ tools }) => list("skills", tools.filter((tool) => ["skill", "forged"].includes(tool.supplier)), skill))),
];
