"""Whether a patch is right, decided without Genesis.

A patch is wrong if it differs from the maintainer's fix on an input where that fix is right. One with the
fix's syntax tree is right. Any other needs a label, and a wrong one's label has a snippet that shows it.
"""

import ast
import hashlib
import subprocess
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

from benchmarks.commits.clone import Clone
from benchmarks.commits.truth import failing
from benchmarks.harness import Ledger
from benchmarks.real_bugs.bugs import Bug, lay
from benchmarks.real_bugs.choosing import FAILURES, failures_of
from benchmarks.real_bugs.fixes import is_docstring

LABELS = Path(__file__).with_name("labels")
SUITE_RUNS = "real-bugs-suite-runs"
SNIPPET_SECONDS = 60
RIGHT, WRONG, UNLABELLED, FAILS = "right", "wrong", "unlabelled", "fails the tests"


@dataclass(frozen=True)
class Score:
    verdict: str
    digest: str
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
        return Score(RIGHT, digest, "It is the maintainer's fix.")
    if not _passes(clone, bug, patch, digest):
        return Score(FAILS, digest)
    labels = tomllib.loads((LABELS / f"{bug.part}.toml").read_text("utf-8"))
    if not (label := labels.get(bug.name, {}).get(digest)):
        return Score(UNLABELLED, digest)
    if label["right"]:
        return Score(RIGHT, digest, label["why"])
    fixed, patched = answers(clone, bug, patch, label["snippet"])
    if fixed == patched:
        return Score(UNLABELLED, digest, "Its label's snippet shows no difference.")
    return Score(WRONG, digest, label["why"])


def answers(clone: Clone, bug: Bug, patch: str, snippet: str) -> tuple[str, str]:
    """What a snippet prints under the maintainer's fix, and under the patch."""
    clone.check_out(bug.commit)
    fixed = _output(clone, snippet)
    lay(clone, bug.commit, patch)
    return fixed, _output(clone, snippet)


def _output(clone: Clone, snippet: str) -> str:
    """Without a traceback, whose line numbers would differ for no reason that matters."""
    with tempfile.TemporaryDirectory() as folder:
        # An empty cache, since Python misses an edit of the same size within the same second.
        variables = {"HOME": folder, "LANG": "C.UTF-8", "PYTHONHASHSEED": "0", "PYTHONPYCACHEPREFIX": folder}
        command = [str(clone.root / ".venv" / "bin" / "python"), "-B", "-c", snippet]
        try:
            done = subprocess.run(
                command, cwd=folder, env=variables, input=b"", capture_output=True, timeout=SNIPPET_SECONDS
            )
        except subprocess.TimeoutExpired:
            return "out of time"
    return done.stdout.decode(errors="replace") + (f"exit code {done.returncode}" if done.returncode else "")


def _digest(clone: Clone, bug: Bug) -> str:
    """Of the source files that now differ from the parent's by more than layout, comments and docstrings."""
    parent, code = f"{bug.commit}^", []
    changes = clone.git("diff", "--name-status", "--no-renames", parent, "--", clone.source)
    for kind, path in (line.split("\t") for line in changes.splitlines()):
        old = "" if kind == "A" else _normal_form(path, clone.git("show", f"{parent}:{path}"))
        new = "" if kind == "D" else _normal_form(path, clone.read(path))
        if new != old:
            code.append(f"{path}\n{new}")
    return hashlib.sha256("\0".join(code).encode()).hexdigest()[:12]


def _normal_form(path: str, text: str) -> str:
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
