"""The slash commands. Each prints for a person, and returns the same for --json."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol

from genesis_cluster.frontends.cli.memory.common import excerpt
from genesis_cluster.frontends.cli.output import document_of, print_table, say
from genesis_cluster.frontends.cli.result import result_document, state_of, status_of
from genesis_cluster.v1.chat_pb2 import ChatIntent

if TYPE_CHECKING:
    from genesis_cluster.client import Client
    from genesis_cluster.client.conversation import Conversation

GOALS_SHOWN = 10

Document = dict[str, Any]


class Chatting(Protocol):
    """What a command may use of the running chat."""

    client: Client
    conversation: Conversation
    as_json: bool
    over: bool


@dataclass(frozen=True)
class Command:
    help: str
    argument: str = ""
    run: Callable[[Chatting, str], Document] | None = None
    intent: ChatIntent.ValueType = ChatIntent.INTENT_UNSPECIFIED
    """Without `run`, the argument is sent as a message with this intent."""


def goals(session: Chatting, _: str) -> Document:
    latest = list(islice(session.client.goals(), GOALS_SHOWN))
    rows = [(g.id, status_of(g) or state_of(g), g.repo, excerpt(g.description, 50)) for g in latest]
    _print(session, [("ID", "STATUS", "REPOSITORY", "GOAL"), *rows] if rows else "No goals yet.")
    return {"goals": [result_document(goal) for goal in latest]}


def status(session: Chatting, _: str) -> Document:
    node, conversation = session.client.status(), session.conversation
    actors = Counter(actor.kind for actor in node.actors)
    facts = {
        "chat": conversation.chat.id,
        "project": conversation.chat.project,
        "repo": conversation.root and str(conversation.root),
        "model": session.client.settings.model or "the default",
        "grpc_address": node.grpc_address or None,
    }
    listed = ", ".join(f"{count} {kind}" for kind, count in actors.items())
    lines = (
        f"{name.replace('_', ' '):<14}{fact or '-'}" for name, fact in {**facts, "actors": listed}.items()
    )
    _print(session, "\n".join(lines))
    return {**facts, "running": node.running, "actors": [document_of(actor) for actor in node.actors]}


def health(session: Chatting, _: str) -> Document:
    mind = session.client.chats.health()
    gauges = [*mind.vitals, *([mind.energy] if mind.HasField("energy") else [])]
    rows = [(gauge.name, f"{gauge.value:.2f}", gauge.steers) for gauge in gauges]
    _print(
        session, [("VITAL", "VALUE", "STEERS"), *rows] if rows else "The mind is off, so it has no vitals."
    )
    for each in mind.quarantined:
        _print(session, f"{each.subject} is in quarantine: {each.reason}")
    whole = document_of(mind)
    return {name: whole[name] for name in ("vitals", "energy", "quarantined")}


def apply(session: Chatting, goal_id: str) -> Document:
    goal = session.client.apply(goal_id)
    _print(session, f"goal {goal.id} is applied to {goal.repo}; `genesis undo {goal.id}` takes it back")
    return {"goal": result_document(goal)}


def new(session: Chatting, _: str) -> Document:
    session.conversation.begin_anew()
    _print(session, f"This is now chat {session.conversation.chat.id}.")
    return {"chat": session.conversation.chat.id}


def help_(session: Chatting, _: str) -> Document:
    usage = {f"{name} {command.argument}".strip(): command.help for name, command in COMMANDS.items()}
    _print(session, [("COMMAND", "WHAT IT DOES"), *usage.items()])
    _print(session, "Any other line is a message. Ctrl-C stops an answer or cancels a goal.")
    return {"commands": usage}


def quit_(session: Chatting, _: str) -> Document:
    session.over = True
    return {}


COMMANDS = {
    "/ask": Command("Answer this, whatever it looks like.", "TEXT", intent=ChatIntent.INTENT_ANSWER),
    "/goal": Command("Start a goal and follow it.", "TEXT", intent=ChatIntent.INTENT_GOAL),
    "/remember": Command("Store a fact.", "TEXT", intent=ChatIntent.INTENT_FACT),
    "/decide": Command("Store a decision.", "TEXT", intent=ChatIntent.INTENT_DECISION),
    "/apply": Command("Write a goal's patch to its repository.", "ID", apply),
    "/goals": Command(f"List the latest {GOALS_SHOWN} goals.", run=goals),
    "/status": Command("Show this conversation's settings, and the node.", run=status),
    "/health": Command("Show the mind's vitals, and what is in quarantine.", run=health),
    "/new": Command("Begin another conversation.", run=new),
    "/help": Command("List these commands.", run=help_),
    "/quit": Command("Leave, as Ctrl-D does.", run=quit_),
}
ALIASES = {"/exit": "/quit", "/": "/help"}


def _print(session: Chatting, content: str | list[tuple[str, ...]]) -> None:
    if not session.as_json:
        say(content) if isinstance(content, str) else print_table(content)
