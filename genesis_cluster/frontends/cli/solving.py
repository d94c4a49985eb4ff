"""`solve` and `verify`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from genesis_cluster.errors import GenesisError, InputError
from genesis_cluster.frontends.cli.following import choose_format, conclude, connect, follow
from genesis_cluster.frontends.cli.formats.terminal import print_result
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


def solve(
    goal: Annotated[str, Argument(help="What is wrong or wanted, for the model to read.")] = "",
    repo: Repo = None,
    test: Test = None,
    hidden_tests: HiddenTests = None,
    protect: Protect = None,
    model: Model = None,
    max_seconds: Annotated[float | None, Option(metavar="S", help="The time limit. Default: 600.")] = None,
    max_tokens: Annotated[int | None, Option(metavar="N", help="Model tokens, in and out.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Fixes the order of candidates.")] = None,
    apply: Annotated[bool, Option("--apply", help="Write the patch if it is verified.")] = False,
    detach: Annotated[bool, Option("--detach", help="Print the goal's id and return at once.")] = False,
    as_json: AsJson = False,
) -> int:
    """Find a patch that makes the failing tests pass."""
    if apply and detach:
        raise InputError("bad_usage", "--apply cannot be used with --detach\nRun `genesis apply ID` later.")
    with connect(model=model, max_seconds=max_seconds, max_tokens=max_tokens, seed=seed) as client:
        started = client.solve(goal, repo=repo, test=test, hidden_tests=hidden_tests, protect=protect or ())
        if detach:
            print_json({"id": started.id}) if as_json else say(started.id)
            return 0
        return _see_through(client, started, apply, as_json)


def verify(
    patch: Annotated[Path, Option(metavar="FILE", help="A unified diff; - reads it from stdin.")],
    repo: Repo = None,
    test: Test = None,
    hidden_tests: HiddenTests = None,
    protect: Protect = None,
    as_json: AsJson = False,
) -> int:
    """Judge anyone's patch, as Genesis judges its own."""
    diff = read_patch(patch)
    with connect() as client:
        started = client.verify(diff, repo=repo, test=test, hidden_tests=hidden_tests, protect=protect or ())
        return _see_through(client, started, False, as_json)


def read_patch(path: Path) -> bytes:
    from genesis_cluster.workspace.patch import MAX_PATCH_BYTES

    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            # One byte over is enough for the node to refuse it.
            return file.read(MAX_PATCH_BYTES + 1)
    except OSError as error:
        raise InputError(
            "bad_patch", f"cannot read the patch {path}: {error.strerror}\nName a file that holds a diff."
        ) from None


def _see_through(client: "Client", started: Goal, apply: bool, as_json: bool) -> int:
    try:
        notify(f"goal {started.id} in {started.repo}")
        goal = follow(client, started.id)
    except KeyboardInterrupt:
        conclude(client.cancel(started.id), choose_format(None, as_json))
        return INTERRUPTED.exit_code
    if apply and goal.status == Status.STATUS_VERIFIED:
        return _apply(client, goal, as_json)
    code = conclude(goal, choose_format(None, as_json))
    if goal.status in (Status.STATUS_VERIFIED, Status.STATUS_NEEDS_REVIEW):
        notify(f"Your files are unchanged. To write the patch: genesis apply {goal.id}")
    return code


def _apply(client: "Client", goal: Goal, as_json: bool) -> int:
    try:
        client.apply(goal.id)
    except GenesisError as error:
        # The patch is still worth having.
        print_json(result_document(goal) | error_document(error)) if as_json else print_result(goal)
        print_error(error, as_json=False)
        return error.exit_code
    code = conclude(goal, choose_format(None, as_json))
    notify(f"Applied. To take it back: genesis undo {goal.id}")
    return code
