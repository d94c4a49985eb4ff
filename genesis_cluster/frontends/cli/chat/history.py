"""`genesis chats`."""

from typing import Annotated

import typer
from typer import Argument, Option

from genesis_cluster.faculties.memory.ingestion.fields import local_time
from genesis_cluster.frontends.cli.chat.turns import print_afterword, turn_document
from genesis_cluster.frontends.cli.following import connect_regardless
from genesis_cluster.frontends.cli.output import AsJson, document_of, print_json, print_table, say

ChatId = Annotated[str, Argument(metavar="ID", help="A conversation's id, or the start of one.")]
AnyProject = Annotated[str | None, Option(metavar="P", help="Default: every project.")]

app = typer.Typer()


@app.callback(invoke_without_command=True)
def chats(context: typer.Context, project: AnyProject = None, as_json: AsJson = False) -> None:
    """List, read or delete conversations."""
    if not context.invoked_subcommand:
        list_(project, as_json)


@app.command("list")
def list_(project: AnyProject = None, as_json: AsJson = False) -> None:
    """List conversations, latest first."""
    with connect_regardless() as client:
        listed = client.chats.list(project)
    if as_json:
        print_json({"chats": [document_of(chat) for chat in listed]})
    elif not listed:
        say("No conversations yet. `genesis chat` begins one.")
    else:
        rows = ((c.id, local_time(c.updated), c.project, str(c.turns), c.title) for c in listed)
        print_table([("ID", "LATEST", "PROJECT", "TURNS", "BEGINS"), *rows])


@app.command()
def show(chat_id: ChatId, as_json: AsJson = False) -> None:
    """Print a conversation."""
    with connect_regardless() as client:
        transcript = client.chats.show(chat_id)
    if as_json:
        print_json(document_of(transcript.chat) | {"turns": list(map(turn_document, transcript.turns))})
        return
    for turn in transcript.turns:
        say(f"{turn.number}> {turn.message}", bold=True)
        failure = turn.fault.message and f"error: {turn.fault.message}"
        for part in filter(None, (turn.answer, failure, "(interrupted)" * turn.interrupted)):
            say(part)
        print_afterword(turn)
        say()


@app.command()
def delete(chat_id: ChatId, as_json: AsJson = False) -> None:
    """Delete a conversation. What it put in memory stays."""
    with connect_regardless() as client:
        chat = client.chats.delete(chat_id)
    print_json({"deleted": chat.id}) if as_json else say(f"chat {chat.id} is deleted")
