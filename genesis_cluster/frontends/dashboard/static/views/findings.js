// What to look at: the checks' findings, or what a search that found nothing suspects.

import { h } from "../core/dom.js";
import { named, said, t } from "../core/words.js";
import { badge, card } from "../parts/blocks.js";
import { diff } from "../parts/diff.js";

const TONES = { reject: "bad", review: "warn" };
const LOOKS = { "+ ": "added", "- ": "removed" };

export const placeOf = ({ path, line }) => (line ? `${path}:${line}` : path);

export const excerpt = (lines) =>
  lines.length > 0 && h(".diff.excerpt", { tabindex: 0 }, h("div", lines.map((line) => h(".line", { class: LOOKS[line.slice(0, 2)] }, line || " "))));

// A doubt's check is named, since that name is what `allow` takes.
const finding = (each) =>
  h(
    "li",
    h(
      ".tools",
      badge(named("severity", each.severity), TONES[each.severity]),
      each.path && h("code.place", placeOf(each)),
      each.severity === "review" && h("code.muted", each.check),
    ),
    h("p", said(each.message)),
    excerpt(each.detail),
  );

export const findings = ({ findings: shown, further_findings: further }) =>
  shown.length > 0 &&
  card("findings", [
    h("ul.findings", shown.map(finding)),
    further.length > 0 && h("details", h("summary", t("more", { count: further.length })), h("ul.findings", further.map(finding))),
  ]);

// Only a doubt's detail is open, so that notes do not crowd out the code.
function remark(each) {
  const heading = [badge(named("severity", each.severity), TONES[each.severity]), " ", said(each.message)];
  const body = each.severity === "note" && each.detail.length > 0 ? h("details", h("summary", heading), excerpt(each.detail)) : [h("p", heading), excerpt(each.detail)];
  return h(".remark", { class: TONES[each.severity] }, body);
}

/** The goal's patch, with its unrun lines marked and each finding below its line. */
export function annotatedDiff(goal) {
  const untested = new Set(goal.evidence?.untested.map(placeOf));
  const saysNoMore = (each) => each.check === "changed_lines_ran" && each.severity === "note" && untested.has(placeOf(each));
  const byPlace = Map.groupBy([...goal.findings, ...goal.further_findings].filter((each) => !saysNoMore(each)), placeOf);
  return diff(goal.patch, (path, line) => {
    const place = placeOf({ path, line });
    return { mark: untested.has(place) && t("evidence.not_run"), remarks: byPlace.get(place)?.map(remark) };
  });
}

export const suspects = (goal) =>
  goal.suspects.length > 0 && card("suspects", h("ol.steps", goal.suspects.map((each) => h("li", h("code", placeOf(each))))));

export const nearestMiss = ({ nearest_miss: miss }) =>
  miss && card("miss", [miss.test && h("p", h("code", miss.test)), miss.message && excerpt(miss.message.split("\n")), diff(miss.patch)]);
