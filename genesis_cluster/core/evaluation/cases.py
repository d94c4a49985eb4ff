"""Judges a program by its answers. They are compared here, outside its sandbox."""

import json
import math
import signal
from itertools import zip_longest

from genesis_cluster.core.sandbox.batch import Answer, run_batch
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.internal.cases_pb2 import CasesRequest, CasesResult
from genesis_cluster.v1.experiment_pb2 import Case

TOLERANCE = 1e-9
MOST_SHOWN = 200


def run_cases(suite: Suite, request: CasesRequest) -> CasesResult:
    answers = run_batch(suite, request.program, [case.input for case in request.cases])
    problems = ((case, _problem(case, answer)) for case, answer in zip_longest(request.cases, answers))
    return CasesResult(
        failures=[problem and f"for {_short(case.input)}, it {problem}" for case, problem in problems],
        limited=len(answers) < len(request.cases) or any(answer.status < 0 for answer in answers),
        sandbox_runs=1,
    )


def _problem(case: Case, answer: Answer | None) -> str:
    if answer is None:
        return "was not run, since earlier cases had used up a limit"
    if answer.status == -signal.SIGKILL:
        return "did not end in time"
    if answer.status:
        return f"failed: {_short(answer.error.strip().rpartition(chr(10))[2]) or answer.status}"
    try:
        if _same(json.loads(case.output), json.loads(answer.output)):
            return ""
    except (ValueError, RecursionError, OverflowError):
        return f"printed {_short(answer.output)!r}, which is not one JSON value"
    return f"gave {_short(answer.output)} instead of {_short(case.output)}"


def _same(wanted: object, given: object) -> bool:
    match wanted, given:
        case list(), list():
            return len(wanted) == len(given) and all(map(_same, wanted, given))
        case dict(), dict():
            return wanted.keys() == given.keys() and all(_same(wanted[key], given[key]) for key in wanted)
        case (bool(), _) | (_, bool()):
            return wanted is given
        case float(), int() | float():
            return math.isclose(wanted, given, rel_tol=TOLERANCE, abs_tol=TOLERANCE**2)
    return wanted == given


def _short(text: str) -> str:
    text = text.strip().encode(errors="replace").decode()
    return text if len(text) <= MOST_SHOWN else f"{text[:MOST_SHOWN]}..."
