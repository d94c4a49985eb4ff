// What to look at: the checks' findings, or what a search that found nothing suspects.

import { h } from "../core/dom.js";
import { named, said, t } from "../core/words.js";
import { badge, card } from "../parts/blocks.js";
import { diff } from "../parts/diff.js";

const TONES = { reject: "bad", review: "warn" };
const LOOKS = { "+ ": "added", "- ": "removed" };

export const placeOf = ({ path, line }) => (line ? `${path}:${line}` : path);

const excerpt = (lines) =>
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

export const suspects = (goal) =>
  goal.suspects.length > 0 && card("suspects", h("ol.steps", goal.suspects.map((each) => h("li", h("code", placeOf(each))))));

export const nearestMiss = ({ nearest_miss: miss }) =>
  miss && card("miss", [miss.test && h("p", h("code", miss.test)), miss.message && excerpt(miss.message.split("\n")), diff(miss.patch)]);
