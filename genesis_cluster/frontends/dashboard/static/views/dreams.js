// What each dream learned.

import { h } from "../core/dom.js";
import { link } from "../core/route.js";
import { ask } from "../core/store.js";
import { t, when } from "../core/words.js";
import { action } from "../parts/acting.js";
import { card, list, show, standing } from "../parts/blocks.js";

const memory = ({ project, id, text }) => h("li", h("a", { href: link({ view: "memory", tab: "search", project, id }), title: project }, text));

const change = ({ change: name, count, memories }) =>
  h("div", h("p", t(`dream.${name}`, { count })), memories.length > 0 && h("ul.learned", memories.map(memory)));

/** A factor above 1 is that of a kind of edit which worked more often than the search expected. */
function priors({ priors: factors, changes }) {
  const sentence = (key, wanted) => {
    const kinds = Object.keys(factors).filter((name) => wanted(factors[name]));
    return kinds.length > 0 && h("p", t(key, { kinds: kinds.sort().join(", ").replaceAll("_", " ") }));
  };
  // Release 0.1.0 kept only the count.
  if (!Object.keys(factors).length) return changes.priors > 0 && h("p", t("dream.priors", { count: changes.priors }));
  return [sentence("dream.better", (factor) => factor > 1), sentence("dream.worse", (factor) => factor < 1), sentence("dream.usual", (factor) => factor === 1)];
}

function dream(each) {
  const { number: count, started, ended, activity, learned, changes } = each;
  return h(
    "li.dream",
    { key: count },
    h("header", h("b", t("dreams.one", { count })), ended ? h("span.muted", when(started)) : standing("running")),
    learned.map(change),
    priors(each),
    !ended && h("p.muted", activity),
    ended && !Object.keys(changes).length && h("p.muted", t("dreams.nothing")),
  );
}

export const dreams = () =>
  card("dreams", show(ask("learning/dreams", {}, { seconds: 5 }), (all) => list("dreams", all, dream)), {
    tools: action(t("dreams.start"), "learning/dream", {}, { done: t("dreams.done") }),
  });
