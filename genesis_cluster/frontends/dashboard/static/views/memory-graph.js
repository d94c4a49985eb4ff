// One memory with two rings of its neighbours. Choosing any of them makes it the centre.

import { h, svg } from "../core/dom.js";
import { here, route } from "../core/route.js";
import { firstChoice } from "../core/steady.js";
import { ask } from "../core/store.js";
import { named, t } from "../core/words.js";
import { card, empty, show } from "../parts/blocks.js";
import { links, memoryCard } from "./memories.js";

const WIDE = { width: 960, height: 540, across: 400, down: 225, labels: 12, detailed: true };
const NARROW = { width: 400, height: 560, across: 190, down: 260, labels: 6, detailed: false };
const LINE_LENGTH = 20;
const CROWDED = 10;
const HUES = { fact: 0, knowledge: 0, decision: 1, principle: 1, lesson: 2, pattern: 2, procedure: 3 };

const hue = (kind) => `series-${HUES[kind] ?? 4}`;

/** Two short lines, on the side of the dot that faces away from the centre. */
function label(text, { x, y }, radius) {
  const lines = text.replace(/\s+/g, " ").match(new RegExp(`\\S.{0,${LINE_LENGTH - 1}}(?= |$)|\\S{${LINE_LENGTH}}`, "gu")) ?? [];
  const shown = lines.length > 2 ? [lines[0], `${lines[1]}…`] : lines;
  const top = y < -1 ? y - radius + 8 - 15 * shown.length : y + radius + 16;
  return shown.map((line, place) => svg("text", { x, y: top + 15 * place }, line));
}

function edge(from, to, memory, labelled) {
  const [source, target] = memory.incoming ? [to, from] : [from, to];
  // Two thirds of the way out, which is past the inner dot's label.
  const mark = { x: (from.x + 2 * to.x) / 3, y: (from.y + 2 * to.y) / 3 };
  const degrees = (Math.atan2(target.y - source.y, target.x - source.x) * 180) / Math.PI;
  return svg(
    "g.edge",
    { class: memory.relation === "contradicts" && "bad" },
    svg("title", named("relation", memory.relation)),
    svg("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y }),
    svg("path", { d: "M-4-4 4 0-4 4z", transform: `translate(${mark.x} ${mark.y}) rotate(${degrees})` }),
    labelled && svg("text", { x: mark.x, y: mark.y - 9 }, named("relation", memory.relation)),
  );
}

function picture(project, { memory, neighbours }) {
  const { width, height, across, down, labels, detailed } = innerWidth < 700 ? NARROW : WIDE;
  const at = (turn, reach) => ({ x: Math.cos(turn * 2 * Math.PI) * reach * across, y: Math.sin(turn * 2 * Math.PI) * reach * down });
  const centre = { x: 0, y: 0 };
  const node = (each, { x, y }, radius, labelled = true) =>
    svg(
      "a.node",
      { key: each.id, class: `${hue(each.kind)} ${each.doubt ?? ""}`, href: here({ project, id: each.id }), "aria-label": each.text },
      svg("title", each.text),
      svg("circle", { cx: x, cy: y, r: radius }),
      labelled && label(each.text, { x, y }, radius),
    );
  const [edges, nodes] = [[], [node(memory, centre, 16)]];
  const roomy = detailed && neighbours.flatMap((each) => each.further).length <= CROWDED;
  neighbours.forEach((near, place) => {
    const turn = place / neighbours.length + 0.07;
    const spot = at(turn, 0.63);
    edges.push(edge(centre, spot, near, detailed && neighbours.length <= CROWDED));
    nodes.push(node(near, spot, 10, place % Math.ceil(neighbours.length / labels) === 0));
    near.further.forEach((far, rank) => {
      const outer = at(turn + (rank - (near.further.length - 1) / 2) * Math.min(0.08, 0.3 / neighbours.length), 1);
      edges.push(edge(spot, outer, far, false));
      nodes.push(node(far, outer, 6, roomy));
    });
  });
  const kinds = new Set([memory, ...neighbours.flatMap((each) => [each, ...each.further])].map((each) => each.kind));
  return h(
    "figure.graph",
    svg("svg", { viewBox: `${-width / 2} ${-height / 2} ${width} ${height}`, role: "group", "aria-label": t("graph") }, edges, nodes),
    h("figcaption", [...kinds].map((kind) => h("span", { class: hue(kind) }, named("kind", kind)))),
  );
}

export function graph(project) {
  const around = (id) => ask("memory/one", { project, id }, { seconds: 5, keep: true });
  const first = () => firstChoice(["memory", project], () => ask("memory/one", { project }, { seconds: 5 }), (one) => one.memory.id);
  return show(around(route().id ?? first()), (one) =>
    one
      ? h(".grid", card("graph", picture(project, one), { wide: true }), memoryCard(project, one), links(project, one))
      : card("graph", empty("memory")),
  );
}
