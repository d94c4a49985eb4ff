import { h } from "../core/dom.js";
import { adjust, route } from "../core/route.js";
import { firstChoice } from "../core/steady.js";
import { ask } from "../core/store.js";
import { named, number, percent, t, when } from "../core/words.js";
import { card, empty, heading, pager, select, show, standing, table } from "../parts/blocks.js";
import { chart } from "../parts/chart.js";
import { term } from "../parts/terms.js";
import { dreams } from "./dreams.js";

const SHARE = { style: "percent" };
const UNITS = { solved: SHARE, score: SHARE, hidden: SHARE, seconds: { style: "unit", unit: "second", unitDisplay: "narrow" } };
const SLOWLY = { seconds: 5 };

const whole = (count) => (Number.isInteger(count) ? number(count) : "");

function curve(key, measures, yText) {
  const line = (points, name) => ({ label: named("usage", name), points: points.map((each) => [each.goals, each[name]]) });
  const body = (points) =>
    points.length ? chart(measures.map((name) => line(points, name)), { title: t(key), across: t("goals"), xText: whole, yText }) : empty("curve");
  return card(key, show(ask("learning/curve", {}, SLOWLY), body));
}

function calibration({ bins }) {
  const points = bins.filter((bin) => bin.goals).map((bin) => [bin.expected, bin.observed]);
  const lines = [
    { label: t("usage.solved"), points },
    { label: t("calibration.ideal"), guide: true, points: [[0, 0], [1, 1]] },
  ];
  return points.length ? chart(lines, { title: t("calibration"), across: t("plan.chance"), xText: percent, yText: percent }) : empty("curve");
}

function experiments({ experiments: all, next }) {
  const cells = (each) => [
    [each.name, " ", h("code.muted", each.id)],
    each.strategy.replaceAll("_", "-"),
    `${number(each.solved.passed)} / ${number(each.solved.total)}`,
    when(each.created),
    standing(each.standing),
  ];
  const headings = [t("name"), t("experiments.strategy"), t("usage.solved"), t("started"), t("status")];
  return all.length ? [table(headings, all.map(cells)), pager(next)] : empty("experiments");
}

function measures({ incomparable, verdict, pairs, measures: all }) {
  if (incomparable) return h("p.muted.prose", incomparable);
  function cells({ name, baseline, challenger, difference }) {
    const text = (value, more) => number(value, 1, { ...UNITS[name], ...more });
    const [mean, low, high] = difference.map((value) => (value === null ? "∞" : text(value, { signDisplay: "exceptZero" })));
    return [named("usage", name), text(baseline), text(challenger), [mean, " ", h("span.muted", `(${low} … ${high})`)]];
  }
  const headings = ["", t("comparison.baseline"), t("comparison.challenger"), term(t("comparison.difference"), "comparison.difference.about")];
  return [h("p", standing(verdict), " ", h("span.muted", t("comparison.pairs", { pairs }))), table(headings, all.map(cells))];
}

function comparison(run) {
  const all = run.data.experiments;
  if (all.length < 2) return card("comparison", empty("comparison"), { wide: true });
  const [latest, earlier] = firstChoice(["comparison", route().after], () => run, () => all.slice(0, 2));
  const { baseline = earlier.id, challenger = latest.id } = route();
  const chosen = { baseline, challenger };
  const options = all.map(({ id, name }) => [id, `${name} · ${id.slice(0, 6)}`]);
  const picker = (side) => {
    const label = t(`comparison.${side}`);
    return h("label.muted", label, " ", select(label, options, chosen[side], (id) => adjust({ ...chosen, [side]: id })));
  };
  const body = show(ask("learning/comparison", chosen, { seconds: 30 }), measures);
  return card("comparison", body, { wide: true, tools: Object.keys(chosen).map(picker) });
}

export function learning() {
  const run = ask("learning/experiments", { after: route().after }, SLOWLY);
  return [
    heading("learning"),
    h(
      ".grid",
      curve("curve", ["solved", "by_schema"], percent),
      curve("effort", ["candidates"], number),
      card("calibration", show(ask("learning/calibration", {}, SLOWLY), calibration)),
      dreams(),
      card("experiments", show(run, experiments), { wide: true }),
      run.data && comparison(run),
    ),
  ];
}
