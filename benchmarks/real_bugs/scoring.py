"""Whether a patch is right, decided without Genesis.

It has to pass the tests, and agree with the maintainer's fix on generated inputs. One with the fix's syntax
tree does. For any other, the bug needs a program in inputs/, which prints the answers to many inputs.
"""

import ast
import hashlib
import subprocess
import tempfile
import tomllib
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from benchmarks.commits.clone import Clone
from benchmarks.commits.truth import failing
from benchmarks.harness import Ledger
from benchmarks.real_bugs.bugs import Bug, lay
from benchmarks.real_bugs.choosing import FAILURES, failures_of
from benchmarks.real_bugs.fixes import is_docstring

INPUTS = Path(__file__).with_name("inputs")
PRELUDE = INPUTS / "prelude.txt"
FEWEST_INPUTS = 10
SUITE_RUNS = "real-bugs-suite-runs"
PROGRAM_SECONDS = 60
RIGHT, WRONG, UNSCORED, FAILS = "right", "wrong", "unscored", "fails the tests"


@dataclass(frozen=True)
class Score:
    verdict: str
    why: str = ""


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if is_docstring(node) else node


def score(clone: Clone, bug: Bug, patch: str) -> Score:
    clone.check_out(bug.commit)
    maintainers = _digest(clone, bug)
    lay(clone, bug.commit, patch)
    digest = _digest(clone, bug)
    if digest == maintainers:
        return Score(RIGHT, "It is the maintainer's fix.")
    if not _passes(clone, bug, patch, digest):
        return Score(FAILS)
    if not (program := tomllib.loads((INPUTS / f"{bug.part}.toml").read_text("utf-8")).get(bug.name)):
        return Score(UNSCORED, f"The bug has no program in inputs/{bug.part}.toml.")
    fixed, patched = (text.splitlines() for text in answers(clone, bug, patch, PRELUDE.read_text() + program))
    if len(fixed) < FEWEST_INPUTS or fixed[-1].startswith("exit code"):
        return Score(UNSCORED, "Its program does not run through under the maintainer's fix.")
    if differing := [pair for pair in zip_longest(fixed, patched) if pair[0] != pair[1]]:
        wanted, got = min(differing, key=lambda pair: len(str(pair)))
        return Score(WRONG, f"{len(differing)} of {len(fixed)} answers differ: {got} for {wanted}")
    return Score(RIGHT, f"It agrees on {len(fixed)} inputs.")


def answers(clone: Clone, bug: Bug, patch: str, program: str) -> tuple[str, str]:
    """What a program prints under the maintainer's fix, and under the patch."""
    clone.check_out(bug.commit)
    fixed = _output(clone, program)
    lay(clone, bug.commit, patch)
    return fixed, _output(clone, program)


def _output(clone: Clone, program: str) -> str:
    """Without a traceback, whose line numbers would differ for no reason that matters."""
    with tempfile.TemporaryDirectory() as folder:
        # An empty cache, since Python misses an edit of the same size within the same second.
        variables = {"HOME": folder, "LANG": "C.UTF-8", "PYTHONHASHSEED": "0", "PYTHONPYCACHEPREFIX": folder}
        command = [str(clone.root / ".venv" / "bin" / "python"), "-B", "-c", program]
        try:
            done = subprocess.run(
                command, cwd=folder, env=variables, input=b"", capture_output=True, timeout=PROGRAM_SECONDS
            )
        except subprocess.TimeoutExpired:
            return "out of time"
    return done.stdout.decode(errors="replace") + (f"exit code {done.returncode}" if done.returncode else "")


def _digest(clone: Clone, bug: Bug) -> str:
    """Of the source files that now differ from the parent's by more than layout, comments and docstrings."""
    parent, code = f"{bug.commit}^", []
    changes = clone.git("diff", "--name-status", "--no-renames", parent, "--", clone.source)
    for kind, path in (line.split("\t") for line in changes.splitlines()):
        old = "" if kind == "A" else normal_form(path, clone.git("show", f"{parent}:{path}"))
        new = "" if kind == "D" else normal_form(path, clone.read(path))
        if new != old:
            code.append(f"{path}\n{new}")
    return hashlib.sha256("\0".join(code).encode()).hexdigest()[:12]


def normal_form(path: str, text: str) -> str:
    return ast.unparse(_WithoutDocstrings().visit(ast.parse(text))) if path.endswith(".py") else text


def _passes(clone: Clone, bug: Bug, patch: str, digest: str) -> bool:
    """It mends what the commit mends, and breaks nothing. The suite is run once for each patch."""
    runs, key = Ledger(SUITE_RUNS), f"{bug.name}/{digest}"
    if key not in runs.rows:
        failures = failures_of(clone, bug.commit, Ledger(FAILURES))
        lay(clone, bug.commit, patch)
        run = clone.run()
        broken = run.tests("failed") - set(failures.unrelated)
        runs.keep(key, {"failing": sorted(broken.union(failing(set(failures.mended), run)))})
    return not runs.rows[key]["failing"]
