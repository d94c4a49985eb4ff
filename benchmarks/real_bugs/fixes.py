"""Small fixes in a repository's history, found with git alone."""

import ast
import io
import tokenize
from collections.abc import Iterator
from difflib import SequenceMatcher

from benchmarks.commits.clone import TESTS, Clone

MOST_LINES = 6
MOST_RAW_LINES = 80  # With comments and docstrings. It spares parsing the files of a large commit.


def small_fixes(clone: Clone, newest: str) -> Iterator[str]:
    """Newest first, the non-merge commits that change tests, and a few lines of code in one source file."""
    options = ("--no-merges", "--min-parents=1", "--no-renames", "--full-history", "--numstat")
    log = clone.git("log", *options, "--format=%x00%H", newest, "--", clone.source, TESTS)
    for entry in log.split("\0")[1:]:
        commit, *lines = filter(None, entry.splitlines())
        counts = {path: sizes for *sizes, path in (line.split("\t") for line in lines)}
        source = [path for path in counts if path.startswith(f"{clone.source}/")]
        if len(source) != 1 or len(counts) == 1 or not (path := source[0]).endswith(".py"):
            continue
        if sum(map(int, counts[path])) <= MOST_RAW_LINES and _is_small_edit(clone, commit, path):
            yield commit


def _is_small_edit(clone: Clone, commit: str, path: str) -> bool:
    if not clone.git("diff", "--name-only", "--diff-filter=M", f"{commit}^", commit, "--", path):
        return False
    try:
        old, new = (code_lines(clone.git("show", f"{each}:{path}")) for each in (f"{commit}^", commit))
    except SyntaxError:  # Python 2.
        return False
    hunks = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    size = sum(max(i2 - i1, j2 - j1) for tag, i1, i2, j1, j2 in hunks if tag != "equal")
    return 0 < size <= MOST_LINES


def code_lines(code: str) -> list[str]:
    """Without blank lines, comments and docstrings."""
    lines = code.split("\n")
    for node in filter(is_docstring, ast.walk(ast.parse(code))):
        assert isinstance(node, ast.Expr) and node.end_lineno
        lines[node.lineno - 1 : node.end_lineno] = [""] * (node.end_lineno - node.lineno + 1)
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = lines[row - 1][:column]
    return [line.rstrip() for line in lines if line.strip()]


def is_docstring(node: ast.AST) -> bool:
    """Any string that stands as a statement."""
    value = node.value if isinstance(node, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)
