"""`genesis chat`: where its lines come from, and how it ends."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

from genesis_cluster.errors import InputError
from genesis_cluster.frontends.cli.chat.session import Session
from genesis_cluster.frontends.cli.following import connect
from genesis_cluster.frontends.cli.memory.common import Project
from genesis_cluster.frontends.cli.output import INTERRUPTED, AsJson, notify, print_json
from genesis_cluster.frontends.cli.solve_and_verify import Model, Repo, Test

PROMPT = "> "
# Far beyond any message or command. Such a line may never end, so nothing after it is read.
LONGEST_LINE = 1_000_000


def chat(
    words: Annotated[
        list[str] | None,
        Argument(
            metavar="[MESSAGE]",
            help="One message. Without it, each line of input is one.",
            show_default=False,
        ),
    ] = None,
    model: Model = None,
    project: Project = None,
    repo: Repo = None,
    test: Test = None,
    resume: Annotated[
        str | None, Option(metavar="ID", help="Go on with this conversation. Default: the project's latest.")
    ] = None,
    new: Annotated[bool, Option("--new", help="Begin another conversation.")] = False,
    no_classifier: Annotated[
        bool, Option("--no-classifier", help="Let the model route every message.")
    ] = False,
    as_json: AsJson = False,
) -> int:
    """Ask about the project, record decisions and start goals, in words."""
    message = " ".join(words) if words else None
    if message is not None and not message.strip():
        raise InputError("bad_message", "the message is empty\nGive one, or leave it out to be asked.")
    if model is not None:
        from genesis_cluster.core.models.spec import parse_spec

        # A typing error should not wait for the node, nor fail every line.
        parse_spec(model)
    interactive = message is None and not as_json and bool(sys.stdin) and sys.stdin.isatty()
    with connect(model=model) as client:
        conversation = client.chats.open(
            project=project, repo=repo, test=test, resume=resume, new=new, notify=notify
        )
        conversation.classifier = not no_classifier
        session, begun = Session(client, conversation, as_json), conversation.chat
        if not as_json:
            earlier = f", after turn {begun.turns}" if begun.turns else ""
            notify(f"chat {begun.id} in project {begun.project}{earlier}" + "; try /help" * interactive)
        if interactive:
            _converse(session)
            return 0
        _work_through(session, _piped() if message is None else [message])
    if as_json:
        print_json(session.document())
    return session.exit_code


def _converse(session: Session) -> None:
    with suppress(ImportError):
        import readline

        # Or each line of a pasted text would be a message, and any of them could start a goal.
        readline.parse_and_bind("set enable-bracketed-paste on")

    while not session.over:
        try:
            session.take(input(PROMPT))
        except KeyboardInterrupt:
            notify("\ninterrupted; /quit leaves")
        except UnicodeDecodeError:
            notify("that line was not valid UTF-8; type it again")
        except EOFError:
            print()
            return


def _work_through(session: Session, lines: Iterable[str]) -> None:
    try:
        for line in lines:
            session.take(line)
            if session.over:
                return
    except KeyboardInterrupt:
        session.fail(INTERRUPTED)
    except InputError as error:
        session.fail(error)


def _piped() -> Iterator[str]:
    from genesis_cluster.faculties.chat.admission import MAX_MESSAGE

    text = io.TextIOWrapper(sys.stdin.buffer if sys.stdin else io.BytesIO(), "utf-8-sig", "surrogateescape")
    while line := text.readline(LONGEST_LINE + 1):
        if len(line) > LONGEST_LINE:
            raise InputError(
                "bad_message",
                f"a line is far over {MAX_MESSAGE:,} characters, so the rest was not read\n"
                "Put the text in memory with `genesis memory ingest`, and ask about it.",
            )
        yield line
