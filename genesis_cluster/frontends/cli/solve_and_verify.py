"""`solve` and `verify`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from genesis_cluster.errors import GenesisError, InputError
from genesis_cluster.frontends.cli.consent import ask_on_terminal
from genesis_cluster.frontends.cli.following import (
    Format,
    FormatOption,
    choose_format,
    conclude,
    connect,
    follow,
    print_goal,
)
from genesis_cluster.frontends.cli.output import (
    INTERRUPTED,
    AsJson,
    error_document,
    notify,
    print_error,
    print_json,
    say,
)
from genesis_cluster.frontends.cli.result import result_document
from genesis_cluster.v1.goal_pb2 import Goal, Status

if TYPE_CHECKING:
    from genesis_cluster.client import Client

Repo = Annotated[Path | None, Option(metavar="DIR", help="The repository. Default: the one you are in.")]
Test = Annotated[
    str | None, Option(metavar="CMD", help="A shell command that runs the tests. Default: detected.")
]
HiddenTests = Annotated[
    Path | None, Option(metavar="DIR", help="Tests that only the evaluator sees, laid over the root.")
]
Model = Annotated[
    str | None,
    Option(
        metavar="M",
        help="none, embedded, embedded:HUB_ID, vllm:HUB_ID, ollama:NAME, anthropic:NAME or openai:NAME.",
    ),
]
Protect = Annotated[
    list[str] | None, Option(metavar="GLOB", help="Paths that a patch may not touch. May be repeated.")
]
Targets = Annotated[
    list[str] | None,
    Option("--target", metavar="ID", help="Only this failing test must be mended. May be repeated."),
]
Allow = Annotated[
    list[str] | None, Option(metavar="CHECK", help="Make this check's doubts notes. May be repeated.")
]
On = Annotated[
    str | None, Option(metavar="PEER", help="Have this peer do the work. It must lend to this instance.")
]


def solve(
    goal: Annotated[str, Argument(help="What is wrong or wanted, for the model to read.")] = "",
    repo: Repo = None,
    test: Test = None,
    hidden_tests: HiddenTests = None,
    protect: Protect = None,
    targets: Targets = None,
    allow: Allow = None,
    model: Model = None,
    agents: Annotated[
        list[str] | None,
        Option(
            "--agent",
            metavar="AGENT",
            help="claude-code, codex, opencode, gemini, aider, mini-swe-agent, or a shell command that reads "
            "the task on stdin. It takes the model's place. May be repeated.",
        ),
    ] = None,
    attempts: Annotated[
        int | None, Option(metavar="N", help="Attempts that the agents share. Default: one each.")
    ] = None,
    agent_writes: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Let the agents write here too. May be repeated.")
    ] = None,
    on: On = None,
    max_seconds: Annotated[float | None, Option(metavar="S", help="The time limit. Default: 600.")] = None,
    max_tokens: Annotated[
        int | None,
        Option(metavar="N", help="Model tokens, in and out. Default: 2,000,000 for a hosted model."),
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Fixes the order of candidates.")] = None,
    apply: Annotated[bool, Option("--apply", help="Write the patch if it is verified.")] = False,
    detach: Annotated[bool, Option("--detach", help="Print the goal's id and return at once.")] = False,
    format: FormatOption = None,
    as_json: AsJson = False,
) -> int:
    """Find a patch that makes the failing tests pass."""
    if apply and detach:
        raise InputError("bad_usage", "--apply cannot be used with --detach\nRun `genesis apply ID` later.")
    if agents and (max_tokens is not None or (model or "none").strip().lower() != "none"):
        raise InputError(
            "bad_usage",
            "--model and --max-tokens do not reach another agent\n"
            "Use its own settings, or give its whole command after --agent.",
        )
    if on is not None and (model or "none").strip().lower() != "none":
        raise InputError(
            "bad_usage",
            "--model does not reach a peer, which uses the model that it lends\nLeave it out, or give none.",
        )
    format = choose_format(format, as_json)
    if detach and format in (Format.MARKDOWN, Format.SARIF):
        raise InputError(
            "bad_usage", f"--detach gives no verdict to print as {format}\nLeave one of them out."
        )
    with _connect(model=model, max_seconds=max_seconds, max_tokens=max_tokens, seed=seed) as client:
        started = client.solve(
            goal,
            repo=repo,
            test=test,
            hidden_tests=hidden_tests,
            protect=protect or (),
            targets=targets or (),
            allow=allow or (),
            agents=agents or (),
            attempts=attempts,
            agent_writes=agent_writes or (),
            on=on,
        )
        if detach:
            print_json({"id": started.id}) if format is Format.JSON else say(started.id)
            return 0
        return _see_through(client, started, apply, format)


def verify(
    patch: Annotated[
        Path | None, Option(metavar="FILE", help="Judge a unified diff; - reads it from stdin.")
    ] = None,
    base: Annotated[
        str | None, Option(metavar="REF", help="What the change started from. Default: the default branch.")
    ] = None,
    head: Annotated[
        str | None, Option(metavar="REF", help="The branch or commit to judge. Default: the working tree.")
    ] = None,
    repo: Repo = None,
    test: Test = None,
    hidden_tests: HiddenTests = None,
    protect: Protect = None,
    targets: Targets = None,
    allow: Allow = None,
    on: On = None,
    format: FormatOption = None,
    as_json: AsJson = False,
) -> int:
    """Judge a change: the working tree, a branch or a patch."""
    format = choose_format(format, as_json)
    with _connect() as client:
        started = client.verify(
            read_patch(patch) if patch else None,
            repo=repo,
            test=test,
            hidden_tests=hidden_tests,
            protect=protect or (),
            base=base,
            head=head,
            targets=targets or (),
            allow=allow or (),
            on=on,
        )
        return _see_through(client, started, False, format)


def read_patch(path: Path) -> bytes:
    from genesis_cluster.core.workspace.patch import MAX_PATCH_BYTES

    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            # One byte over is enough for it to be refused.
            return file.read(MAX_PATCH_BYTES + 1)
    except OSError as error:
        raise InputError(
            "bad_patch", f"cannot read the patch {path}: {error.strerror}\nName a file that holds a diff."
        ) from None


def _connect(**flags: object) -> "Client":
    client = connect(**flags)
    client.caller = replace(client.caller, ask=ask_on_terminal)
    return client


def _see_through(client: "Client", started: Goal, apply: bool, format: Format) -> int:
    try:
        notify(f"goal {started.id} in {started.repo}" + (f": {started.change}" if started.change else ""))
        goal = follow(client, started.id)
    except KeyboardInterrupt:
        conclude(client.cancel(started.id), format)
        return INTERRUPTED.exit_code
    if apply and goal.status == Status.STATUS_VERIFIED:
        return _apply(client, goal, format)
    passed = goal.status in (Status.STATUS_VERIFIED, Status.STATUS_NEEDS_REVIEW)
    can_apply = passed and client.can_apply(goal.id)
    code = conclude(goal, format)
    if can_apply:
        notify(f"Your files are unchanged. To write the patch: genesis apply {goal.id}")
    return code


def _apply(client: "Client", goal: Goal, format: Format) -> int:
    try:
        client.apply(goal.id)
    except GenesisError as error:
        # The patch is still worth having.
        if format is Format.JSON:
            print_json(result_document(goal) | error_document(error))
        else:
            print_goal(goal, format)
        print_error(error, as_json=False)
        return error.exit_code
    code = conclude(goal, format)
    notify(f"Applied. To take it back: genesis undo {goal.id}")
    return code
