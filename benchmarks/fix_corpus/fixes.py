"""The corpus: small fixes, taken from four repositories' histories by a rule."""

import io
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# Each repository's newest commit that counts, and the places where its source has been kept.
REPOSITORIES = {
    "requests": ("1f6589ec3a1ee910f9a65cc3ceac60b26677bc0e", "src/requests requests"),
    "pyparsing": ("efd56db4e59f36b1673ce0eb0823e3afaa9d1201", "pyparsing pyparsing.py src/pyparsing.py"),
    "tqdm": ("f6a30fab726ab8e794a9db88b4392ce207760937", "tqdm"),
    "pytest": ("df87db7b0462fb764ef73fa00561adf8ad047572", "src/_pytest _pytest"),
}
MOST_LINES = 4
MOST_RAW_LINES = 20  # With comments and blank lines.
_FIXES = re.compile(r"\b(fix(e[sd])?|bug(fix)?|regression|crash)\b", re.IGNORECASE)
_COSMETIC = re.compile(
    r"typo|spell|flak|lint|pep ?8|mypy|typing|type |annotat|\bdoc|comment|style|format|whitespace|version",
    re.IGNORECASE,
)
_NOT_SOURCE = re.compile(r"/(tests?|packages|vendored_packages)/|version")


@dataclass(frozen=True)
class Fix:
    clone: Path
    commit: str
    path: str
    diff: str

    @property
    def held_out(self) -> bool:
        return int(self.commit, 16) % 3 == 0


def git(clone: Path, *arguments: str) -> bytes:
    return subprocess.check_output(["git", *arguments], cwd=clone)


def small_fixes(clone: Path) -> Iterator[Fix]:
    """Commits that change a few lines of one source file, and change tests or say that they fix something."""
    newest, folders = REPOSITORIES[clone.name]
    options = ("--no-merges", "--min-parents=1", "--no-renames", "--format=%x00%H %s")
    listing = git(clone, "log", *options, "--name-status", newest).decode(errors="replace")
    prefixes = tuple(folder if folder.endswith(".py") else f"{folder}/" for folder in folders.split())
    seen = set()
    for entry in listing.split("\0")[1:]:
        heading, *rows = filter(None, entry.split("\n"))
        commit, _, subject = heading.partition(" ")
        changed = {row[2:]: row[0] for row in rows if row.endswith(".py")}
        source = [path for path in changed if path.startswith(prefixes) and not _NOT_SOURCE.search(path)]
        if len(source) != 1 or changed[source[0]] != "M" or _COSMETIC.search(subject):
            continue
        if _FIXES.search(subject) or any("test" in path.lower() for path in changed.keys() - source):
            diff = git(clone, "diff", "-U0", f"{commit}^", commit, "--", *source).decode(errors="replace")
            lines = tuple(
                line for line in diff.partition("\n@@")[2].split("\n") if line.startswith(("+", "-"))
            )
            # A fix that was copied to another branch counts once.
            if _is_small(lines) and lines not in seen:
                seen.add(lines)
                yield Fix(clone, commit, source[0], diff)


def _is_small(lines: tuple[str, ...]) -> bool:
    signs = [line[0] for line in lines if line[1:].strip()[:1] not in ("", "#")]
    return len(lines) <= MOST_RAW_LINES and 0 < max(map(signs.count, "+-")) <= MOST_LINES


def files_before(fix: Fix) -> dict[str, bytes]:
    """The Python files of the fixed file's folder."""
    rows = git(fix.clone, "ls-tree", f"{fix.commit}^", f"{Path(fix.path).parent}/").decode().splitlines()
    blobs = {row.split("\t")[1]: row.split()[2] for row in rows if row.endswith(".py")}
    asked = "\n".join(blobs.values()).encode()
    answer = io.BytesIO(subprocess.check_output(["git", "cat-file", "--batch"], cwd=fix.clone, input=asked))
    return {path: answer.read(int(answer.readline().split()[2]) + 1)[:-1] for path in blobs}
