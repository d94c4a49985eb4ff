import { h } from "../core/dom.js";
import { route } from "../core/route.js";
import { firstChoice } from "../core/steady.js";
import { ask } from "../core/store.js";
import { lastPart, seconds, t, when } from "../core/words.js";
import { badge, card, empty, meta, pager, row, searchBox, show, split } from "../parts/blocks.js";

const ending = ({ exit_code: code }) => code !== null && badge(t("logs.exit", { code }), code ? "bad" : "good");

function output(id) {
  const body = ({ lines }) =>
    lines.length ? h(".diff.log", { tabindex: 0 }, h("div", lines.map(([number, text]) => h(".line", h("i", number), text)))) : empty("filter");
  return card("logs", show(ask("logs/one", { id, text: route().text }, { seconds: 5 }), body), { tools: searchBox(t("logs.filter"), { id }) });
}

export function logs() {
  const { id, after } = route();
  const page = ask("logs/page", { after }, { seconds: 5 });
  const chosen = id ?? firstChoice(["log", after], () => page, ({ runs }) => runs[0]?.id);
  const line = (run) =>
    row(run.id, chosen, h(".grow", h(".main", h("code", run.command)), meta([lastPart(run.folder), when(run.started), seconds(run.seconds)])), ending(run));
  return show(page, ({ runs, next }) => (runs.length ? split([h("ul.rows", runs.map(line)), pager(next)], chosen, output) : card("logs", empty("logs"))));
}
