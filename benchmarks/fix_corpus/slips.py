"""The same replay on HumanEvalFix's even ids, so that the priors also suit slips in small functions."""

import ast
import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.fix_corpus.replay import Offer, difference, module_of, offers
from genesis_cluster.core.proposers.search.kinds import called
from genesis_cluster.core.proposers.source import Sources


def replay_slips(tasks: Path) -> Iterator[list[Offer]]:
    """Every statement of a task's functions is a suspect."""
    for row in map(json.loads, tasks.read_text("utf-8").splitlines()[::2]):
        old, new = (row["prompt"] + row[part] for part in ("buggy_solution", "canonical_solution"))
        module = module_of(Sources({"solution.py": old.encode()}), "solution.py")
        name, nodes = row["entry_point"], ast.walk(ast.parse(row["test"]))
        calls = [node for node in nodes if isinstance(node, ast.Call) and called(node) in (name, "candidate")]
        module.clues.calls[name] = calls[:3]
        suspects = [statement for statement, (_, _, scope) in module.holders.items() if scope.function]
        yield list(offers(module, suspects, ast.parse(new), difference(old, new)))
