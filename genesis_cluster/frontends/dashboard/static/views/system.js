import { h } from "../core/dom.js";
import { link, route } from "../core/route.js";
import { ask } from "../core/store.js";
import { dollars, named, number, seconds, t, when, withCode } from "../core/words.js";
import { act, action } from "../parts/acting.js";
import { badge, card, empty, facts, figures, heading, item, list, pager, show, standing, table, toggle } from "../parts/blocks.js";
import { term } from "../parts/terms.js";
import { askerOf } from "./approvals.js";

const SLOWLY = { seconds: 5 };
const RARELY = { seconds: 30 };

const price = ({ cost, unpriced }) => (cost === null ? t("unknown") : `${unpriced ? "≥ " : ""}${dollars(cost)}`);
const model = (each) => item(each.name, h("code", each.name), null, h("span.muted", `${number(each.tokens)} · ${price(each)}`));

const spending = (key, spent) => [
  h("h3", t(key)),
  figures([t(key), number(spent.count)], [t("usage.model_tokens"), number(spent.tokens)], [term(t("usage.cost"), "usage.cost.about"), price(spent)]),
  spent.models.length > 0 && h("ul.list", spent.models.map(model)),
];

const usage = ({ goals, experiments, gateway }) => [
  spending("goals", goals),
  experiments.count > 0 && spending("experiments", experiments),
  h("h3", t("gateway")),
  gateway.requests
    ? [
        figures(
          [t("gateway.requests"), number(gateway.requests)],
          [t("usage.model_tokens"), number(gateway.input_tokens + gateway.output_tokens)],
          [t("usage.cost"), price(gateway)],
        ),
        facts([t("gateway.saved"), number(gateway.saved_tokens)], gateway.would_save_tokens > 0 && [t("gateway.shadow"), number(gateway.would_save_tokens)]),
      ]
    : empty("gateway"),
];

const actors = (status) =>
  table([t("name"), t("actors.host"), "PID"], status.actors.map(({ name, host, pid }) => [name, h("code", host), h("code", pid)]));

const event = ({ goal, line }) =>
  item(goal + line.time + line.event, named("event", line.event), [h("a", { href: link({ view: "goals", id: goal }) }, h("code", goal)), when(line.time), line.summary]);

/** An action that started a goal stands as that goal does. */
function audited({ id, summary, source, asked_by, phase, history, reversible, started, goal }) {
  const { time, note } = history.at(-1);
  const decider = history.findLast(({ user }) => user && user !== asked_by)?.user;
  const about = started?.id ?? goal;
  const toGoal = about && h("a", { href: link({ view: "goals", id: about }) }, t("approvals.goal"));
  return item(
    id,
    summary,
    [askerOf({ source, asked_by }), decider && t("audit.decided_by", { name: decider }), when(time), toGoal, phase !== "succeeded" && note && withCode(note)],
    reversible && action(t("undo"), "actions/roll_back", { id }, { done: t("undone") }),
    standing(started?.standing ?? phase),
  );
}

function peer({ id, name, address, connected, trusted, problem, last_seen: seen, lending, watch }) {
  const change = () => act("system/trust_peer", { id, trusted: !trusted }, { done: t("saved"), undo: { id, trusted } });
  const trust = [term(t("peers.trusted"), "peers.trusted.about"), toggle(`${t("peers.trusted")}: ${name || id}`, trusted, change)];
  const lent = lending && t("peers.lent", { goals: lending.used.goals, most: lending.quota.goals, used: seconds(lending.used.seconds), quota: seconds(lending.quota.seconds) });
  const details = [address, seen && [t("peers.seen"), " ", when(seen)], lent, watch && t("peers.watched"), problem];
  return item(id, name || id, details, standing(connected ? "connected" : watch?.silent ? "silent" : "disconnected"), trust);
}

const tool = ({ name, description, supplier }) => item(name, h("code", name), [description], badge(named("supplier", supplier)));
const tools = ({ tools: all, problems }) => [problems.map((each) => h("p.problem", each)), list("tools", all, tool)];
const editor = ({ name, path, connected }) => item(name, name, [path], standing(connected ? "connected" : "disconnected"));

export const system = () => [
  heading("system"),
  h(
    ".grid",
    card("usage", show(ask("system/usage", {}, SLOWLY), usage)),
    card("actors", show(ask("system/status", {}, SLOWLY), actors)),
    card("events", show(ask("system/events", {}, { seconds: 3 }), (all) => list("events", all, event))),
    card("audit", show(ask("actions/audit", { after: route().after }), (page) => [list("audit", page.actions, audited), pager(page.next)])),
    card("editors", show(ask("system/editors", {}, RARELY), (all) => list("editors", all, editor))),
    card("peers", show(ask("system/peers", {}, SLOWLY), (all) => list("peers", all, peer))),
    card("tools", show(ask("system/tools", {}, RARELY), tools), { wide: true }),
  ),
];
