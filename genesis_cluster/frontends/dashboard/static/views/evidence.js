// What became of a goal's tests, and which checks looked.

import { h } from "../core/dom.js";
import { link } from "../core/route.js";
import { number, t } from "../core/words.js";
import { badge, card, facts, figures } from "../parts/blocks.js";
import { term } from "../parts/terms.js";
import { placeOf } from "./findings.js";

const NAMES_SHOWN = 12;
const TEST_LISTS = ["broken", "fixed", "added", "changed", "removed", "still_failing", "cannot_run", "flaky"];

const label = (name) => term(t(`evidence.${name}`), `evidence.${name}.about`);

const names = (all) =>
  all.length > 0 && [
    all.slice(0, NAMES_SHOWN).map((name) => h("div", h("code", name))),
    all.length > NAMES_SHOWN && t("more", { count: all.length - NAMES_SHOWN }),
  ];

const chips = (checks) => h(".chips", checks.map((name) => badge(name.replaceAll("_", " "))));

export function evidence({ evidence: seen, opinion }) {
  if (!seen) return null;
  const tally = (name) =>
    seen[name]?.total > 0 && [
      label(name),
      `${number(seen[name].passed)} / ${number(seen[name].total)}`,
      seen[name].passed < seen[name].total ? "bad" : "good",
    ];
  const { checks_passed: passed, checks_skipped: skipped } = seen;
  const rows = facts(
    ...TEST_LISTS.map((name) => [label(name), names(seen[name])]),
    [label("untested"), names(seen.untested.map(placeOf))],
    [label("skipped"), skipped.length > 0 && chips(skipped)],
    [t("evidence.checks"), passed.length > 0 && h("details", h("summary", number(passed.length)), chips(passed))],
    [t("goal.test"), seen.sandbox && [h("code", seen.test_command), " ", t("evidence.sandbox", { name: seen.sandbox })]],
    [label("opinion"), opinion],
  );
  const log = seen.log && h("a.button", { href: link({ view: "memory", tab: "logs", id: seen.log }) }, t("evidence.log"));
  // Until a patch has been run, the tallies hold only what there is to do.
  const tallies = seen.sandbox && figures(tally("targets"), tally("protected"), tally("hidden"));
  return (rows.hasChildNodes() || log) && card("evidence", [tallies, rows], { tools: log });
}
