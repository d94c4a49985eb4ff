// What became of a goal's tests, and which checks looked.

import { h } from "../core/dom.js";
import { link } from "../core/route.js";
import { number, t } from "../core/words.js";
import { badge, card, facts, figures } from "../parts/blocks.js";
import { diff } from "../parts/diff.js";
import { term } from "../parts/terms.js";
import { placeOf } from "./findings.js";

const NAMES_SHOWN = 12;
const TEST_LISTS = ["broken", "fixed", "added", "changed", "removed", "still_failing", "cannot_run", "flaky"];

const label = (name) => term(t(`evidence.${name}`), `evidence.${name}.about`);

export const names = (all) =>
  all.length > 0 && [
    all.slice(0, NAMES_SHOWN).map((name) => h("div", h("code", name))),
    all.length > NAMES_SHOWN && t("more", { count: all.length - NAMES_SHOWN }),
  ];

const chips = (checks) => h(".chips", checks.map((name) => badge(name.replaceAll("_", " "))));

const share = ({ passed, total }) => `${number(passed)} / ${number(total)}`;

/** How hard the change was tested. What was not measured is left out. */
export function strength({ evidence: seen }) {
  if (!seen?.strength) return null;
  const { lines, mutants, inputs_compared: compared, inputs_differing: differing } = seen.strength;
  const tally = (name, counts) => counts?.total > 0 && [label(name), share(counts), counts.passed < counts.total ? "warn" : "good"];
  return figures(
    tally("lines", lines),
    tally("mutants", mutants),
    compared > 0 && [label("compared"), number(compared)],
    compared > 0 && [label("differing"), number(differing)],
  );
}

const difference = ({ input, before, after, test }) =>
  h(
    "li",
    h("code", { title: test || null }, input),
    facts([t("evidence.before"), h("code", before)], [t("evidence.after"), h("code", after)]),
  );

const suggestion = (id, tests) => h("details", h("summary", h("code", `genesis show ${id} --tests | git apply`)), diff(tests));

export function evidence({ id, evidence: seen, opinion, judge }) {
  if (!seen) return null;
  const tally = (name) =>
    seen[name]?.total > 0 && [
      label(name),
      share(seen[name]),
      seen[name].passed < seen[name].total ? "bad" : "good",
    ];
  const { checks_passed: passed, checks_skipped: skipped } = seen;
  const rows = facts(
    ...TEST_LISTS.map((name) => [label(name), names(seen[name])]),
    [label("untested"), names(seen.untested.map(placeOf))],
    [label("differences"), seen.differences.length > 0 && h("ul.differences", seen.differences.map(difference))],
    [label("suggested"), seen.suggested_tests && suggestion(id, seen.suggested_tests)],
    [label("cut_short"), seen.cut_short.length > 0 && seen.cut_short.map((phrase) => h("div", phrase))],
    [label("skipped"), skipped.length > 0 && chips(skipped)],
    [t("evidence.checks"), passed.length > 0 && h("details", h("summary", number(passed.length)), chips(passed))],
    [t("goal.test"), seen.sandbox && [h("code", seen.test_command), " ", t("evidence.sandbox", { name: seen.sandbox })]],
    [label("opinion"), opinion],
  );
  const log = seen.log && h("a.button", { href: link({ view: "memory", tab: "logs", id: seen.log }) }, t("evidence.log"));
  // Until a patch has been run, the tallies hold only what there is to do.
  const tallies = seen.sandbox && figures(tally("targets"), tally("protected"), tally("hidden"));
  return (rows.hasChildNodes() || log) && card("evidence", [tallies, rows], { tools: judge ? badge(t("peer.reported", { name: judge })) : log });
}
