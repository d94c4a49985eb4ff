import { h, morph } from "./core/dom.js";
import { listenToKeys } from "./core/keyboard.js";
import { THEMES, applyPreferences, prefer } from "./core/preferences.js";
import { link, route } from "./core/route.js";
import { beginDrawing, holdingStill } from "./core/steady.js";
import { ask, redraw, startDrawing } from "./core/store.js";
import { LANGUAGES, rich, t } from "./core/words.js";
import { act, messageOf, noteBar } from "./parts/acting.js";
import { icon } from "./parts/icons.js";
import { goTo, openPalette, palette } from "./parts/palette.js";
import { goals } from "./views/goals.js";
import { learning } from "./views/learning.js";
import { TABS, memory } from "./views/memory.js";
import { mind } from "./views/mind.js";
import { newGoalForm, openNewGoal } from "./views/new-goal.js";
import { settings } from "./views/settings.js";
import { system } from "./views/system.js";

const VIEWS = { goals, memory, learning, mind, system, settings };
// Nothing can be shown while one of these lasts.
const OBSTACLES = ["offline", "bad_token", "node_stopped"];

const commands = () => [
  [t("goals"), t("goal.new"), openNewGoal],
  ...Object.keys(VIEWS).map((view) => [t("palette.go"), t(view), goTo({ view })]),
  ...Object.keys(TABS).map((tab) => [t("memory"), t(`tab.${tab}`), goTo({ view: "memory", tab })]),
  [t("learning"), t("dreams.start"), () => act("learning/dream", {}, { done: t("dreams.done") })],
  [t("mind"), t("mind.tick"), () => act("mind/tick", {}, { done: t("saved") })],
  ...THEMES.map((name) => [t("theme"), t(`theme.${name}`), () => prefer("theme", name)]),
  ...Object.entries(LANGUAGES).map(([code, name]) => [t("language"), name, () => prefer("language", code)]),
];

function sidebar(current, { data, error }) {
  const entry = (view) =>
    h(
      "a",
      { href: link({ view }), "aria-current": view === current ? "page" : null },
      icon(view),
      h("span", t(view)),
      view === "goals" && data?.waiting > 0 && h("b", { title: t("approvals") }, data.waiting),
    );
  const [tone, state] = error ? ["bad", "live.off"] : data ? ["good", "live.on"] : ["busy", "live.starting"];
  const keys = navigator.platform.startsWith("Mac") ? "⌘K" : "Ctrl K";
  return h(
    "aside.sidebar",
    h("a.brand", { href: "#/goals" }, h("img", { src: "/static/icon.svg", alt: "" }), "Genesis"),
    h("button.finder", { onclick: openPalette, "aria-label": t("palette") }, icon("search"), h("span", t("palette")), h("kbd", keys)),
    h("nav", Object.keys(VIEWS).map(entry)),
    h("p.pulse", h("span.dot", { class: tone }), t(state)),
  );
}

function paint() {
  beginDrawing();
  const view = Object.hasOwn(VIEWS, route().view) ? route().view : "goals";
  const pulse = ask("actions/pulse");
  const { data, error } = pulse;
  const obstacle = OBSTACLES.includes(error?.code) && rich(`error.${error.code}`);
  const content = error
    ? h(".empty.whole", { role: "alert" }, h("h1", t("live.off")), h("p", obstacle || messageOf(error)))
    : h(".view", { key: view }, VIEWS[view]());
  document.title = `${data?.waiting ? `(${data.waiting}) ` : ""}${t(view)} · Genesis`;
  const skip = h("button.skip", { onclick: () => document.querySelector("main").focus() }, t("skip"));
  const page = [skip, sidebar(view, pulse), h("main", { tabindex: -1 }, content), noteBar(data?.notice), palette(commands), newGoalForm()];
  holdingStill(() => morph(document.getElementById("app"), h("div", page)));
}

let last = route();
addEventListener("hashchange", () => {
  const now = route();
  const swapsPane = now.id !== last.id && matchMedia("(width < 1000px)").matches;
  if (now.view !== last.view || swapsPane) scrollTo(0, 0);
  last = now;
});

await applyPreferences();
listenToKeys({ views: Object.keys(VIEWS), openPalette, newGoal: openNewGoal });
startDrawing(paint);
addEventListener("resize", redraw);
// "A minute ago" ages even when no answer changes.
setInterval(redraw, 30_000);
