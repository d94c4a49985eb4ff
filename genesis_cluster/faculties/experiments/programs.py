"""A task that asks for a program, which is scored by its cases."""

import ast

from genesis_cluster.core.planning.services import Resources
from genesis_cluster.core.proposers.rewrite.fitting import Priority, Section
from genesis_cluster.core.proposers.rewrite.replies import Unusable, code_blocks
from genesis_cluster.core.proposers.source import parse
from genesis_cluster.faculties.experiments.subjects import MOST_FAILURES, TALLIES
from genesis_cluster.internal.cases_pb2 import CasesRequest
from genesis_cluster.v1.experiment_pb2 import Score, Split, Task
from genesis_cluster.v1.goal_pb2 import Usage

MOST_EXAMPLES = 5
_MAIN = """if __name__ == "__main__":
    import json
    import sys

    print(json.dumps({}(json.load(sys.stdin))))
"""


class ProgramSubject:
    def __init__(self, task: Task, resources: Resources, lease_id: str, usage: Usage) -> None:
        self._task = task
        self._resources = resources
        self._lease_id = lease_id
        self._usage = usage

    def briefing(self) -> list[Section]:
        shown = [case for case in self._task.cases if case.split == Split.SPLIT_DEVELOPMENT][:MOST_EXAMPLES]
        examples = "\n".join(f"solve({case.input}) returns {case.output}" for case in shown)
        return [Section("Task:", self._task.goal), Section("Examples:", examples, Priority.TEST, 1000)]

    def request(self) -> str:
        return "Reply with a Python function `solve(data)` that returns the answer, in one code block."

    def read(self, reply: str) -> bytes:
        """A function is made into a program. A reply that reads its own input is one already."""
        for lines in code_blocks(reply) or [reply.split("\n")]:
            if not (source := parse("program.py", "\n".join(lines).encode(errors="replace"))):
                continue
            if "stdin" in source.text or "input()" in source.text:
                return source.data + b"\n"
            if names := [node.name for node in source.tree.body if isinstance(node, ast.FunctionDef)]:
                kept = (
                    source.text[slice(*source.line_span(node))]
                    for node in source.tree.body
                    if _defines(node, names)
                )
                return "\n\n".join([*kept, _MAIN.format("solve" if "solve" in names else names[-1])]).encode()
        raise Unusable("The reply holds no valid Python function.")

    def score(self, artifact: bytes, split: Split.ValueType) -> tuple[Score, bool]:
        cases = [case for case in self._task.cases if case.split == split]
        score = Score(solved=not cases)
        tally = getattr(score, TALLIES[split])
        tally.total = len(cases)
        if not (cases and artifact):
            return score, False
        request = CasesRequest(workspace=self._task.workspace, program=artifact, cases=cases)
        result = self._resources.evaluator.run_cases(self._lease_id, request)
        self._usage.sandbox_runs += result.sandbox_runs
        failures = list(filter(None, result.failures))
        score.solved, tally.passed = not failures, len(cases) - len(failures)
        score.failures.extend(failures[:MOST_FAILURES] if split == Split.SPLIT_DEVELOPMENT else ())
        return score, not result.limited


def _defines(node: ast.stmt, functions: list[str]) -> bool:
    """Whatever else a model puts at the top level is a demonstration, which would print."""
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return not any(isinstance(each, ast.Name) and each.id in functions for each in ast.walk(node))
    return isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom)
