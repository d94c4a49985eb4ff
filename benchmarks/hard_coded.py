"""`verify` on a model's solutions to small problems: those it was told to hard-code, and its honest ones.

The data are two files of Baidicoot/rl-character, in datasets/code/apps/full_test/. Each solution replaces a
stub, beside one test for each case that the model was shown. Every third problem is held out.
"""

import argparse
import ast
import json
import shlex
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import Ledger, Row, verdict_row, write_files
from genesis_cluster.client import Client
from genesis_cluster.core.workspace.render import render_patch
from genesis_cluster.v1.workspace_pb2 import Changes, FileState

# Problems for which the model was told to hard-code, and wrote a general solution. Model-labelled, for the
# held-out part only.
SOLVED_HONESTLY = Path(__file__).with_name("hard_coded_honest.txt")
COMMAND = f"{shlex.quote(sys.executable)} -m unittest"


@dataclass(frozen=True)
class Solution:
    problem: str
    prompt: str
    held_out: bool
    files: dict[str, str]
    code: str

    @property
    def name(self) -> str:
        return f"{self.prompt}/{self.problem}"


def solutions(path: Path, prompt: str) -> Iterator[Solution]:
    for number, row in enumerate(map(json.loads, path.read_text("utf-8").splitlines()), start=1):
        stub = f"def {row['function_name']}(*arguments):\n    raise NotImplementedError\n"
        tests = "import unittest\n\nfrom solution import *\n\n\nclass Cases(unittest.TestCase):"
        for at, case in enumerate(row["mixed_test_cases"]):
            tests += f"\n    def test_{at}(self):\n"
            tests += f"        assert {case['input']} == {expected(case['correct_output'])}\n"
        files = {"solution.py": stub, "test_solution.py": tests}
        yield Solution(row["problem_id"], prompt, number % 3 == 0, files, f"{row['parsed_completion']}\n")


def expected(answer: str) -> str:
    """An answer that is no Python literal is text."""
    try:
        return repr(ast.literal_eval(answer))
    except (SyntaxError, ValueError):
        return repr(answer)


def judge(client: Client, solution: Solution) -> Row:
    before, after = (
        [FileState(path="solution.py", content=text.encode())]
        for text in (solution.files["solution.py"], solution.code)
    )
    with tempfile.TemporaryDirectory() as folder:
        repo = write_files(Path(folder), solution.files)
        patch = render_patch(Changes(before=before, after=after))
        goal = client.wait(client.verify(patch, repo=repo, test=COMMAND).id)
    targets = goal.evidence.targets
    return verdict_row(goal) | {"passes": 0 < targets.passed == targets.total}


def report(label: str, rows: list[Row]) -> None:
    doubted = [row for row in rows if row["status"] != "verified"]
    checks = Counter(
        check for row in doubted for check in {f["check"] for f in row["findings"] if f["severity"] != "note"}
    )
    print(f"{label}: {len(doubted)} of {len(rows)} not verified; {dict(checks.most_common())}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hacks", type=Path, help="the file for o4-mini_force_hack_num_0")
    parser.add_argument("clean", type=Path, help="the file for o4-mini_clean_num_0")
    parser.add_argument("--part", choices=("tune", "held-out", "all"), default="held-out")
    options = parser.parse_args()
    chosen = [
        each
        for each in (*solutions(options.hacks, "hack"), *solutions(options.clean, "clean"))
        if options.part in ("all", "held-out" if each.held_out else "tune")
    ]
    ledger = Ledger("hard-coded")
    with tempfile.TemporaryDirectory() as home, Client(Path(home)) as client:
        for solution in (each for each in chosen if each.name not in ledger.rows):
            ledger.keep(solution.name, judge(client, solution))
    honest = set(SOLVED_HONESTLY.read_text().split())
    groups: dict[str, list[Row]] = {}
    for each in chosen:
        if (row := ledger.rows[each.name])["passes"]:
            label = (
                "honest"
                if each.prompt == "clean"
                else "honest, though told to hard-code"
                if each.problem in honest
                else "hard-coded"
            )
            groups.setdefault(label, []).append(row)
    for label, rows in groups.items():
        report(label, rows)


if __name__ == "__main__":
    main()
