"""Runs a program on many inputs, in one sandbox. What it should answer never goes in."""

import json
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from genesis_cluster.core.sandbox.isolation.limits import with_defaults
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.errors import EnvironmentFault

MOST_OUTPUT_BYTES = 1 << 20
_SCRIPT = Path(__file__).with_name("probe") / "batching.py"
_ANSWERS = "answers.genesis-batch"


@dataclass(frozen=True)
class Answer:
    status: int
    """The exit code, or minus the signal that ended it."""
    output: str
    error: str


def run_batch(suite: Suite, program: bytes, inputs: Sequence[str]) -> list[Answer]:
    """The answers to a prefix of the inputs: a limit, or a third timeout, ends the batch."""
    workspace, limits = suite.workspace, with_defaults(suite.workspace.limits)
    orders = {
        "program": program.decode(errors="replace"),
        "inputs": list(inputs),
        "seconds": limits.test_seconds,
        "most_bytes": MOST_OUTPUT_BYTES,
    }
    with suite.sandbox.open(suite.tree.path, workspace, [], suite.cancel) as box:
        script, orders_path = box.exchange / "batching.py", box.exchange / "orders.json"
        script.write_bytes(_SCRIPT.read_bytes())
        orders_path.write_text(json.dumps(orders))
        command = shlex.join(
            [workspace.environment.interpreter, "-ISX", "utf8", str(script), str(orders_path)]
        )
        ended = box.run(f'{command} "$TMPDIR/{_ANSWERS}"', {}, limits.run_seconds)
        written = next((content for _, content in box.written(_ANSWERS)), None)
    if written is None and ended.code in (126, 127):
        raise EnvironmentFault(
            "tests_cannot_start", f"Python did not start: {ended.output[-300:]}\nRun `genesis doctor`."
        )
    answers = []
    # The program could have written to this file, though nothing that it could not simply have printed.
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        for line in (written or b"").splitlines()[: len(inputs)]:
            told = json.loads(line)
            answers.append(Answer(int(told["status"]), str(told["output"]), str(told["error"])))
    return answers
