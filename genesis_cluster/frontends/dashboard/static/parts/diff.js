import { h } from "../core/dom.js";
import { t } from "../core/words.js";

const MOST_LINES = 2000;
const LOOKS = { "+": "added", "-": "removed" };

/** In a diff, a name's quotes, backslashes and control characters are in octal. */
const unquoted = (name = "") => name.replace(/\\([0-7]{3})/g, (_, code) => String.fromCharCode(parseInt(code, 8)));

/** A unified diff, with the line numbers of both sides. `about(path, line)` may give a line of the new side a `mark`, and `remarks` below it. */
export function diff(patch, about) {
  const lines = patch.replace(/\n$/, "").split(/\r?\n/);
  const rows = [];
  let file, before, after;
  // Within a hunk, "--- x" is a removed line and not a file's name, so its lines are counted down.
  let left = 0;
  for (const line of lines.slice(0, MOST_LINES)) {
    const hunk = line.match(/^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))?/);
    if (hunk) {
      [before, after, left] = [+hunk[1], +hunk[3], +(hunk[2] ?? 1) + +(hunk[4] ?? 1)];
      rows.push(h(".hunk", line));
    } else if (line[0] === "\\") {
      rows.push(h(".hunk", line));
    } else if (left > 0) {
      const [old, fresh] = [line[0] !== "+", line[0] !== "-"];
      left -= old + fresh;
      const { mark, remarks } = (fresh && about?.(unquoted(file), after)) || {};
      const numbers = [h("i", old && before++), h("i", fresh && after++)];
      rows.push(h(mark ? ".line.marked" : ".line", { class: LOOKS[line[0]] }, numbers, line, mark && h("span.mark", mark)), remarks);
    } else if (/^(diff --git|---|\+\+\+) /.test(line)) {
      // Up to three lines name one file, and any of them may be missing or say /dev/null.
      const name = line.match(/^diff .* "?b\/(.*?)"?$|^\S{3} "?[ab]\/(.*?)"?\t?$/)?.findLast(Boolean);
      if (name && name !== file) rows.push(h(".file", unquoted((file = name))));
    } else if (!line.startsWith("index ")) {
      rows.push(h(".hunk", line));
    }
  }
  const more = lines.length > MOST_LINES && h(".hunk", t("more", { count: lines.length - MOST_LINES }));
  return h(".diff", { class: about && "annotated", tabindex: 0 }, h("div", rows, more));
}
