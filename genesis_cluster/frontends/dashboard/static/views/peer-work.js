// What a peer did for a goal, and whose word its verdict is.

import { h } from "../core/dom.js";
import { named, t } from "../core/words.js";
import { badge, facts, standing, toneOf } from "../parts/blocks.js";
import { term } from "../parts/terms.js";
import { names } from "./evidence.js";

const SIGNATURE_SHOWN = 16;

export const verdictOf = ({ standing: now, judge }) =>
  judge ? badge(t("peer.says", { verdict: named("is", now), name: judge }), toneOf(now)) : standing(now);

export function peerWork({ peer, judge, submitted, patch }) {
  if (!peer) return null;
  const name = peer.name ? `${peer.name} (${peer.id})` : peer.id;
  const signature = peer.verdict?.signature;
  return [
    h("p.notice", t(judge ? "peer.judged" : patch && !submitted ? "peer.found" : "peer.sent", { name })),
    facts(
      [t("peer.signature"), signature && h("code", { title: signature }, `${signature.slice(0, SIGNATURE_SHOWN)}…`)],
      [term(t("peer.withheld"), "peer.withheld.about"), names(peer.withheld)],
    ),
  ];
}
