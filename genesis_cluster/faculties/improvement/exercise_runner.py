"""Runs in the sandbox, beside the code under test: a proposer tries each exercise, and hands in fixes."""

import json
import resource
import sys
import traceback
from functools import partial
from itertools import count
from pathlib import Path
from threading import Event

from genesis_cluster.core.ports import Model, Proposer
from genesis_cluster.core.proposers.agent.proposer import Agent
from genesis_cluster.core.proposers.near_miss import NearMissSearch
from genesis_cluster.core.proposers.rewrite.proposer import Rewriter
from genesis_cluster.core.proposers.search.proposer import EditSearch
from genesis_cluster.faculties.improvement.exercise import Exercise
from genesis_cluster.faculties.improvement.relay import RelayedModel

BATCH = 8
MOST_BATCHES = 100
# A blind edit may ask for any amount.
MEMORY_BYTES = 1 << 30


def open_proposer(name: str, exercise: Exercise, model: Model) -> Proposer:
    problem = exercise.problem
    if name == "search":
        return EditSearch(problem)
    if name == "rewrite":
        # A clock that ticks when it is read shares the turns alike on any machine.
        return NearMissSearch(problem, Rewriter(problem, model), partial(next, count(0, 0.25)))
    return Agent(problem, model, exercise)


def fix(exercise: Exercise, name: str, model: RelayedModel, candidates: int, calls: int) -> str:
    """The first program that passes the tests within the budget, or nothing."""
    proposer, last_call = open_proposer(name, exercise, model), model.calls + calls
    for _ in range(MOST_BATCHES):
        spent = candidates <= 0 or (calls and model.calls >= last_call)
        if spent or (batch := proposer.propose(min(BATCH, candidates), Event())) is None:
            break
        for candidate in batch[:candidates]:
            trial = exercise.trial(candidate.edits)
            if trial.passed:
                return exercise.patched(candidate.edits).decode(errors="replace")
            proposer.observe(candidate, trial)
        candidates -= len(batch)
    return ""


def main(exchange: Path, answers: Path) -> None:
    limit = min(MEMORY_BYTES, resource.getrlimit(resource.RLIMIT_DATA)[1] % (1 << 64))
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    orders = json.loads((exchange / "orders.json").read_text())
    model, fixes = RelayedModel(exchange, orders["context_tokens"]), []
    for program, tests in orders["exercises"]:
        try:
            exercise = Exercise(program, tests)
            fixes.append(fix(exercise, orders["proposer"], model, orders["candidates"], orders["calls"]))
        except Exception:
            # As in a goal, a proposer that fails has solved nothing.
            traceback.print_exc()
            fixes.append("")
    answers.write_text(json.dumps(fixes))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
