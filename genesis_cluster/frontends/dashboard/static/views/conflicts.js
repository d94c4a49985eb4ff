import { h } from "../core/dom.js";
import { steadyRows } from "../core/steady.js";
import { ask, redraw } from "../core/store.js";
import { t, when } from "../core/words.js";
import { action, decision } from "../parts/acting.js";
import { card, list, meta, show } from "../parts/blocks.js";

function pair(project, row) {
  const { older, newer } = row.value;
  const body = (how) => ({ project, id: newer.id, other: older.id, how });
  const settle = (how) => decision(row, how, t(`conflicts.${how}`), "memory/resolve", body(how));
  const side = (memory, age, how, loses) =>
    h(".side", { class: row.outcome === loses && "lost" }, meta([t(`conflicts.${age}`), when(memory.time)]), h("p.prose", memory.text), settle(how));

  function reopened() {
    row.outcome = null;
    redraw();
  }

  const settled = row.outcome && !row.pending && [
    h("span", { role: "status" }, t(`conflicts.${row.outcome}.done`)),
    action(t("undo"), "memory/resolve", body("reopen"), { then: reopened }),
  ];
  const footer = h("footer", settle("dismiss"), h(".outcome", settled));
  return h("li.conflict", { key: row.key }, side(older, "older", "keep", "accept"), side(newer, "newer", "accept", "keep"), footer);
}

export function conflicts(project) {
  const rows = (found) => steadyRows(["conflicts", project], found.conflicts, ({ newer, older }) => `${newer.id} ${older.id}`);
  const body = (found) => [
    list("conflicts", rows(found), (row) => pair(project, row)),
    found.left_out > 0 && h("p.muted", t("more", { count: found.left_out })),
    found.incomplete && h("p.notice", t("conflicts.incomplete")),
  ];
  return card("conflicts", show(ask("memory/conflicts", { project }, { seconds: 10 }), body));
}
