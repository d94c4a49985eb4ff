"""The launcher's check of an approved version: its modules load, and each proposer can make an easy fix."""

import importlib
import pkgutil
import sys
from collections.abc import Callable
from threading import Event

from genesis_cluster.core import proposers
from genesis_cluster.faculties.improvement.exercise import PROGRAM, Exercise
from genesis_cluster.faculties.improvement.exercise_runner import open_proposer
from genesis_cluster.internal.model_pb2 import Completion, Prompt
from genesis_cluster.internal.search_pb2 import Trial

WRONG = "def area(width, height):\n    return width + height\n"
RIGHT = WRONG.replace("+", "*")
TESTS = "from program import area\n\n\ndef test_area():\n    assert area(3, 5) == 15\n"
REPLIES = {
    "search": "",
    "rewrite": f"```python\n{RIGHT}```",
    "agent": f"<edit><path>{PROGRAM}</path><search>{WRONG}</search><replace>{RIGHT}</replace></edit>"
    "<submit/>",
}
ROUNDS, BATCH = 5, 64


class FixedReplyModel:
    """A model that knows the answer."""

    context_tokens = 32_000

    def __init__(self, reply: str) -> None:
        self._reply = reply

    def complete(
        self, prompt: Prompt, cancel: Event, on_text: Callable[[str], None] | None = None
    ) -> Completion:
        completion = Completion()
        completion.samples.add(text=self._reply)
        return completion


def offers_the_fix(name: str) -> bool:
    """This is outside the sandbox, so candidates are read and not run."""
    exercise = Exercise(WRONG, TESTS)
    proposer = open_proposer(name, exercise, FixedReplyModel(REPLIES[name]))
    for _ in range(ROUNDS):
        for candidate in proposer.propose(BATCH, Event()) or ():
            if exercise.patched(candidate.edits).split() == RIGHT.encode().split():
                return True
            proposer.observe(candidate, Trial())
    return False


if __name__ == "__main__":
    for module in pkgutil.walk_packages(proposers.__path__, f"{proposers.__name__}."):
        importlib.import_module(module.name)
    if failed := [name for name in REPLIES if not offers_the_fix(name)]:
        sys.exit(f"no fix for an easy bug from: {', '.join(failed)}")
