import { h } from "../core/dom.js";
import { adjust, here, link, route } from "../core/route.js";
import { chooseAgain, firstChoice } from "../core/steady.js";
import { ask } from "../core/store.js";
import { named, number, percent, t, when } from "../core/words.js";
import { act, action } from "../parts/acting.js";
import { badge, card, empty, facts, item, list, meta, pager, row, searchBox, show, split } from "../parts/blocks.js";
import { term } from "../parts/terms.js";
import { ownDecay } from "./decay.js";

const SHORT = 200;

const doubt = (memory) => memory.doubt && badge(t(`memory.${memory.doubt}`), "warn");

function showFirst(changes) {
  chooseAgain("memory");
  adjust({ ...changes, id: "" });
}

export function search(project) {
  const { id, after, text = "" } = route();
  const found = text.trim()
    ? ask("memory/search", { project, text }, { seconds: 30, keep: true })
    : ask("memory/page", { project, after }, { seconds: 3 });
  const chosen = id ?? firstChoice(["memory", project, after, text], () => found, (data) => data.memories[0]?.id);
  const line = (each) => row(each.id, chosen, h(".grow", h(".main", each.text), meta([named("kind", each.kind), when(each.time)])), doubt(each));
  const master = [
    h(".filters", searchBox(t("memory.search"), { project, id: "", after: "" })),
    found.data?.keyword_only && h("p.notice", t("memory.keywords")),
    found.data?.partial && h("p.notice", t("memory.partial")),
    show(found, ({ memories, next }) => (memories.length ? [h("ul.rows", memories.map(line)), pager(next)] : empty(text.trim() ? "recall" : "memory"))),
  ];
  const detail = () => show(ask("memory/one", { project, id: chosen }, { seconds: 5 }), (one) => [memoryCard(project, one), links(project, one), ownDecay(one)]);
  return [rememberForm(project), split(master, chosen, detail)];
}

function rememberForm(project) {
  async function onsubmit(event) {
    event.preventDefault();
    const form = event.target;
    const { data } = await act("memory/remember", { project, text: form.elements.text.value }, { done: t("memory.remembered", { project }) });
    if (!data) return;
    form.reset();
    showFirst({ project, text: "", after: "" });
  }
  const input = { name: "text", required: true, autocomplete: "off", placeholder: t("memory.new"), "aria-label": t("memory.new") };
  return h("form.inline", { onsubmit }, h("input", input), h("button.button", t("memory.remember")));
}

export function memoryCard(project, { memory, challengers }) {
  const { id, pinned, origin } = memory;
  const marks = [badge(named("kind", memory.kind)), doubt(memory), pinned && badge(t("memory.pinned"), "busy"), memory.archived && badge(t("memory.archived"))];
  // Only the peer that a memory came from can change it.
  const tools = !origin && [
    action(t(pinned ? "memory.unpin" : "memory.pin"), "memory/pin", { project, id, pinned: !pinned }),
    action(t("memory.forget"), "memory/forget", { project, id }, { look: "danger", sure: t("memory.sure"), then: () => showFirst({ project }) }),
  ];
  return h(
    "section.card",
    { key: id },
    h("header", meta([marks, h("code", id), when(memory.time)]), h(".tools", tools)),
    h("p.prose", { class: memory.text.length < SHORT && "large" }, memory.text),
    challengers.map((each) => h("p.reason", t(`memory.by.${each.relation}`), " ", h("a", { href: here({ project, id: each.id }) }, each.text))),
    facts(
      [term(t("memory.weight"), "memory.weight.about"), percent(memory.weight)],
      [t("memory.uses"), number(memory.uses)],
      [t("memory.tags"), memory.tags.join(", ")],
      [t("memory.source"), [memory.source, memory.place, origin].filter(Boolean).join(", ")],
    ),
  );
}

export function links(project, { memory, neighbours, left_out: more }) {
  const line = (each) =>
    item(each.id, h("a", { href: here({ project, id: each.id }) }, each.text), [`${each.incoming ? "←" : "→"} ${named("relation", each.relation)}`], doubt(each));
  const toGraph = route().tab !== "graph" && h("a.button", { href: link({ view: "memory", tab: "graph", project, id: memory.id }) }, t("tab.graph"));
  return card("links", [list("links", neighbours, line), more > 0 && h("p.muted", t("more", { count: more }))], { tools: toGraph });
}
