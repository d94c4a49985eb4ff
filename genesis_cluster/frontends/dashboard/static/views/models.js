import { h } from "../core/dom.js";
import { ask, redraw } from "../core/store.js";
import { gigabytes, rich, t } from "../core/words.js";
import { act, action, isUnderWay } from "../parts/acting.js";
import { badge, card, item, list, show } from "../parts/blocks.js";

let fromHub = null;

async function onsubmit(event) {
  event.preventDefault();
  fromHub = (await act("models/search", { text: event.target.elements.text.value })).data;
  redraw();
}

const undoable = () => ({ done: t("saved"), undo: {}, undoPath: "models/undo" });
// These name no one model.
const EXPLAINED = ["embedded", "none"];

async function useTyped(event) {
  event.preventDefault();
  const form = event.target;
  if ("data" in (await act("models/use", { spec: form.elements.spec.value }, undoable()))) form.reset();
}

function choices({ models, memory, recommended, overridden, saved }) {
  const inUse = models.find((each) => each.default)?.spec;
  const choose = (spec) => [
    spec === inUse && badge(t("models.inUse"), "good"),
    spec === saved ? badge(t("models.saved")) : action(t("models.use"), "models/use", { spec }, undoable()),
  ];
  const known = ({ spec, size, downloaded, note }) =>
    item(
      spec,
      [h("code", spec), " ", spec === recommended && badge(t("models.recommended", { memory: gigabytes(memory) }), "busy")],
      [size > 0 && gigabytes(size), downloaded && t("models.downloaded"), EXPLAINED.includes(spec) ? t(`models.${spec}`) : size > 0 && note],
      !downloaded && spec.startsWith("embedded:") && action(t("models.download"), "models/pull", { spec }, { done: t("models.downloaded") }),
      choose(spec),
    );
  const found = ({ spec, size, downloads, fits }) =>
    item(
      spec,
      h("code", spec),
      [size > 0 && gigabytes(size), t("hub.downloads", { count: downloads })],
      fits !== null && badge(t(fits ? "hub.fits" : "hub.large"), fits ? "good" : "warn"),
      choose(spec),
    );
  const typed = { name: "spec", required: true, spellcheck: "false", placeholder: t("models.other.hint"), "aria-label": t("models.other") };
  const input = { name: "text", required: true, maxlength: 200, placeholder: t("hub.hint"), "aria-label": t("hub.search") };
  return [
    overridden && h("p.notice", rich("models.overridden")),
    h("ul.list", models.map(known)),
    h("form.inline", { key: "typed", onsubmit: useTyped }, h("input", typed), h("button.button", t("models.use"))),
    h("form.inline", { onsubmit }, h("input", input), h("button.button", { "aria-busy": isUnderWay("models/search") }, t("hub.search"))),
    h("p.muted", t("hub.about")),
    fromHub && h(".hub", list("hub", fromHub, found)),
  ];
}

export const modelPicker = () => card("models", show(ask("models/choices", {}, { seconds: 30 }), choices));
