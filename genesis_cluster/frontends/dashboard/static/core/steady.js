// What arrives must not move what the user is reading or about to press. So whatever a view chose for
// the user is kept for as long as each drawing asks for it.

let kept = new Map();
let keptBefore = new Map();

export function beginDrawing() {
  [keptBefore, kept] = [kept, new Map()];
}

/** The first thing that `choose` finds in a fresh answer. `scope` names what the choice depends on. */
export function firstChoice(scope, askFor, choose) {
  const key = JSON.stringify(scope);
  let choice = keptBefore.get(key);
  if (choice === undefined) {
    const { data, stale } = askFor();
    choice = data ? choose(data) : undefined;
    if (stale) return choice;
  }
  kept.set(key, choice);
  return choice;
}

/** After the user's own change. `name` is the first part of a scope. */
export function chooseAgain(name) {
  for (const key of kept.keys()) if (JSON.parse(key)[0] === name) kept.delete(key);
}

/**
 * Rows `{key, value, outcome}`, in the order in which they first came. One to which the view has given
 * an `outcome` keeps its place after the server stops listing it, so the next does not slide under the pointer.
 */
export function steadyRows(scope, values, keyOf) {
  const name = JSON.stringify(scope);
  const rows = keptBefore.get(name) ?? new Map();
  const listed = new Map(values.map((value) => [keyOf(value), value]));
  for (const [key, row] of rows) if (!listed.has(key) && !row.outcome) rows.delete(key);
  for (const [key, value] of listed) rows.set(key, Object.assign(rows.get(key) ?? { key }, { value }));
  kept.set(name, rows);
  return [...rows.values()];
}

let drawnAt;

/** If `change` puts something above the panes that the user is working in, the page scrolls by as much. */
export function holdingStill(change) {
  const panes = drawnAt === location.hash && document.querySelector(".split:is(:hover, :focus-within)");
  const top = panes && panes.getBoundingClientRect().top;
  change();
  drawnAt = location.hash;
  if (panes?.isConnected) scrollBy(0, panes.getBoundingClientRect().top - top);
}
