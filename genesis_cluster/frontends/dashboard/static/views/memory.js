import { h } from "../core/dom.js";
import { adjust, link, route } from "../core/route.js";
import { firstChoice } from "../core/steady.js";
import { ask } from "../core/store.js";
import { number, t } from "../core/words.js";
import { heading, select, show } from "../parts/blocks.js";
import { conflicts } from "./conflicts.js";
import { decay } from "./decay.js";
import { logs } from "./logs.js";
import { graph } from "./memory-graph.js";
import { search } from "./memories.js";
import { schemas } from "./schemas.js";

export const TABS = { search, graph, conflicts, decay, schemas, logs };
const BY_PROJECT = ["search", "graph", "conflicts"];

/** It always offers the project that is shown, which may have no memories yet. */
function picker(projects, shown) {
  const sizes = new Map([[shown, 0], ...projects.map(({ name, memories }) => [name, memories])]);
  const options = [...sizes.keys()].sort().map((name) => [name, `${name} (${number(sizes.get(name))})`]);
  return select(t("project"), options, shown, (project) => adjust({ project, id: "", after: "" }));
}

export function memory() {
  const where = route();
  const tab = Object.hasOwn(TABS, where.tab) ? where.tab : "search";
  const projects = BY_PROJECT.includes(tab) && ask("memory/projects", {}, { seconds: 5 });
  const project = where.project ?? firstChoice(["project"], () => projects || {}, (all) => all[0].name);
  const chooser = projects.data && picker(projects.data, project);
  const entry = (name) =>
    h("a", { href: link({ view: "memory", tab: name, project }), "aria-current": name === tab ? "page" : null }, t(`tab.${name}`));
  return [
    heading("memory", chooser),
    h("nav.tabs", { "aria-label": t("memory") }, Object.keys(TABS).map(entry)),
    h(".view", { key: tab }, projects ? show(projects, () => TABS[tab](project)) : TABS[tab]()),
  ];
}
