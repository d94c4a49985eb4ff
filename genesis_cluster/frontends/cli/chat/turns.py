"""A turn as people and programs see it."""

from typing import Any

import typer

from genesis_cluster.errors import from_fault
from genesis_cluster.frontends.cli.output import document_of, error_document, notify, printable, say
from genesis_cluster.v1.chat_pb2 import ChatTurn


class Typewriter:
    """Prints an answer as it grows."""

    def __init__(self) -> None:
        self._shown = ""

    def show(self, turn: ChatTurn) -> None:
        answer = printable(turn.answer)
        # After a restart the answer may well repeat what is on the screen, and then go on from there.
        if self._shown.startswith(answer) and not turn.done:
            return
        if not answer.startswith(self._shown):
            typer.echo()
            notify("that answer was withdrawn" + ("; this one replaces it" if answer else ""))
            self._shown = ""
        typer.echo(answer.removeprefix(self._shown), nl=turn.done and bool(answer))
        self._shown = answer


def print_afterword(turn: ChatTurn) -> None:
    """An answer that no model wrote is made of its sources, and needs no list of them."""
    if turn.model and turn.sources:
        cited = [source for source in turn.sources if source.cited]
        say("Sources:" if cited else "The model cited none of what it was given:", bold=True)
        for source in cited or turn.sources:
            say(f"  [{source.label}] {source.reference}" + (f" ({source.about})" if source.about else ""))
    for note in turn.notes:
        notify(note)


def turn_document(turn: ChatTurn) -> dict[str, Any]:
    document = document_of(turn)
    del document["fault"], document["done"]
    document |= {name: document[name] or None for name in ("memory_id", "goal_id", "model")}
    return document | (error_document(from_fault(turn.fault)) if turn.HasField("fault") else {})
