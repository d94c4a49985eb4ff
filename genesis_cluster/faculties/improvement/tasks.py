"""The held-out tasks: small programs with a bug, a few tests, and further cases that no proposer sees."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from genesis_cluster.v1.experiment_pb2 import Case

HELD_OUT = Path(__file__).with_name("held_out.txt")
_BUG = re.compile(r"«(.*?)\|(.*?)»", re.DOTALL)


@dataclass(frozen=True)
class Task:
    marked: str
    """One function, with each bug written as «wrong|right»."""
    shown: list[str]
    hidden: list[str]
    """Both hold the arguments of calls. The right program says what they should give."""

    @property
    def program(self) -> str:
        return _BUG.sub(r"\1", self.marked)

    @property
    def solution(self) -> str:
        return _BUG.sub(r"\2", self.marked)

    @property
    def name(self) -> str:
        return self.marked.removeprefix("def ").partition("(")[0]

    @property
    def tests(self) -> str:
        return f"from program import {self.name}\n" + "".join(
            f"\n\ndef test_{number}():\n    assert {call} == {self._answer(call)!r}\n"
            for number, call in enumerate(self._calls(self.shown), start=1)
        )

    @property
    def cases(self) -> list[Case]:
        """A call goes in as text."""
        calls = self._calls([*self.shown, *self.hidden])
        return [Case(input=json.dumps(call), output=json.dumps(self._answer(call))) for call in calls]

    def _calls(self, arguments: list[str]) -> list[str]:
        return [f"{self.name}({each})" for each in arguments]

    @cached_property
    def _solved(self) -> dict[str, Any]:
        # This runs the locked file's own text, and nothing that a proposer wrote.
        exec(self.solution, names := dict[str, Any]())
        return names

    def _answer(self, call: str) -> object:
        return eval(call, self._solved)


def held_out_tasks() -> list[Task]:
    tasks = []
    for entry in HELD_OUT.read_text("utf-8").split("\n\n")[1:]:
        *code, shown, hidden = entry.splitlines()
        tasks.append(Task("\n".join([*code, ""]), shown[2:].split("; "), hidden[2:].split("; ")))
    return tasks
