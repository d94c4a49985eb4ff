"""The files that belong to the tests and their runner, which no proposer may change."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from pathspec import GitIgnoreSpec

from genesis_cluster.core.evaluation.layout import Layout
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import InputError
from genesis_cluster.internal.testing_pb2 import TestReport
from genesis_cluster.v1.workspace_pb2 import Environment

RUNNER_FILE = re.compile(
    r"(.*/)?(conftest\.py|\.?pytest\.(ini|toml)|noxfile\.py|tox\.toml|(site|user)customize(\.py|/.*)|[^/]*\.pth"
    r"|(jest|vitest|playwright|ava)\.(config|setup)\.\w+|karma\.conf\.\w+|\.mocharc\.\w+|\.rspec"
    r"|(jest|vitest)[.-][\w.-]*(config|setup|shared|preset|workspace|projects)[\w.-]*"
    r"|mocha\.opts|\.cargo/config(\.toml)?|\.mvn/\w+\.(config|xml)"
    r"|phpunit\.xml(\.dist)?|management/commands/test\.py)"
)
# Only their test-runner sections are frozen; see runner_settings.py.
SHARED_CONFIGURATION = ("pyproject.toml", "setup.cfg", "tox.ini")
LAUNCHER_FILES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "rake": ("Rakefile",),
    **dict.fromkeys(("npm", "yarn", "pnpm", "bun"), ("package.json", ".npmrc")),
}
INTERPRETER = re.compile(r"(.*/)?(python[\d.]*|PYTHON|(ba|da|z)?sh|source|\.|node|ruby|perl|php|lua)")
CODE = re.compile(r".*\.(py|[cm]?[jt]sx?|c|cc|cpp|h|hpp|go|rs|java|kt|rb|pl|php|lua)")
WORD = re.compile(r"""'([^'\s][^'\n]*\.\w+)'|"([^"\s][^"\n]*\.\w+)"|([^\s'"=;&|()<>@,]+)""")


def protected_globs(patterns: Sequence[str]) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", pattern) for pattern in patterns)
    except (ValueError, re.error) as error:
        raise InputError(
            "bad_protect", f"a --protect pattern is not valid: {error}\nWrite it as a line of .gitignore."
        ) from None


def frozen_paths(tree: Tree, environment: Environment, report: TestReport, globs: GitIgnoreSpec) -> list[str]:
    layout = Layout(tree.files, report.tests)
    frozen = layout.test_files | set(globs.match_files(tree.modes))
    frozen |= {path for path in tree.modes if layout.in_test_folder(path) or RUNNER_FILE.fullmatch(path)}
    return sorted(frozen | command_files(environment.test_command, tree.files, tree.files))


def command_files(command: str, files: Mapping[str, bytes], base: Mapping[str, bytes]) -> set[str]:
    """The scripts that the command runs, those that they run in turn, and the base's data that it names.

    Data that the base lacks is what the command asks for, as in `test -f LICENSE`.
    """
    scripts: set[str] = set()
    pending = [(command, "")]
    while pending:
        for path, is_script in _mentions(*pending.pop(), files):
            if is_script and path not in scripts:
                scripts.add(path)
                if not CODE.fullmatch(path):
                    pending.append((test_recipes(path, files[path]), posixpath.dirname(path)))
    named = {path for path, _ in _mentions(command, "", base)}
    return scripts | {p for p in named if not (CODE.fullmatch(p) or p.endswith(SHARED_CONFIGURATION))}


def test_recipes(path: str, content: bytes) -> str:
    """A Makefile also starts the program itself, which must stay open to repair."""
    text = content.decode(errors="replace")
    if any(posixpath.basename(path) in names for names in LAUNCHER_FILES.values()):
        # In JSON, a tab does not continue the line before.
        recipe = ".*" if path.endswith(".json") else r".*(?:\n\t.*)*"
        recipes = re.findall(rf'^\s*"?[\w:-]*(?:test|check)[\w:-]*"?\s*:({recipe})', text, re.MULTILINE)
        return "\n".join(recipes).replace('"', " ")
    return text


def _mentions(script: str, folder: str, files: Mapping[str, bytes]) -> Iterator[tuple[str, bool]]:
    """Each file that a shell script names, and whether it is run."""
    folders = {"", folder}
    for command in re.split(r"[\n;&|]+", script):
        words = [part for match in WORD.findall(command) for part in _words(match, files)]
        folders |= {word for flag, word in pairwise(words) if flag in ("cd", "-C", "--prefix")}
        runs_next, previous = True, ""
        for word in words:
            names = [word, *LAUNCHER_FILES.get(word, ())]
            if previous == "-m":
                names.append(word.replace(".", "/") + ".py")
            runs = runs_next or word in LAUNCHER_FILES or word.endswith(".sh")
            paths = {posixpath.normpath(posixpath.join(base, name)) for base in folders for name in names}
            yield from ((path, runs) for path in paths if path in files)
            runs_next = bool(INTERPRETER.fullmatch(word)) or (runs_next and word.startswith("-"))
            previous = word


def _words(match: tuple[str, ...], files: Mapping[str, bytes]) -> list[str]:
    """A quoted string is one word if it names a file, and otherwise a command of its own."""
    word = "".join(match)
    return [word] if posixpath.normpath(word) in files else word.split()
