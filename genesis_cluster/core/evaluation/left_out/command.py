"""Reads from a test command whether it selects only some of the tests."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

_RUNNER = re.compile(r"(.*/)?(-m)?(py\.?test|unittest)")
_CHOOSES_TESTS = re.compile(r"-[qvxsl]*k.*|--deselect(=.*)?")
_CHOOSES_FILES = re.compile(r"--ignore(-glob)?(=.*)?|--pyargs|--pattern(=.*)?")
# Options whose value may be a folder or a module, and selects nothing.
_TAKES_A_VALUE = re.compile(r"-[cmoptW]|--(cov|rootdir|confcutdir|basetemp|top-level-directory)")


@dataclass
class Selection:
    folder: str = ""
    """Where the runner starts."""
    paths: list[str] = field(default_factory=list)
    """The files and folders that it is given whole."""
    split_files: list[str] = field(default_factory=list)
    """The files of which it is given a class or a test."""
    chooses_files: bool = False
    chooses_tests: bool = False
    """By a pattern or an exclusion, so that anything may be missing."""

    @property
    def is_partial(self) -> bool:
        return bool(self.paths or self.split_files or self.chooses_files or self.chooses_tests)


def selection_of(command: str, root: str, files: Collection[str]) -> Selection:
    """A script or a make target is the project's own account of its tests, and so selects nothing."""
    selection = Selection()
    for words in _simple_commands(command):
        if words[0] == "cd" and words[1:]:
            selection.folder = _from_root(words[1], selection.folder, root)
        elif runner := next((word for word in words if _RUNNER.fullmatch(word)), ""):
            for previous, word in pairwise(words[words.index(runner) :]):
                selection.chooses_files |= runner.endswith("unittest") and word == "-p"
                if not _TAKES_A_VALUE.fullmatch(previous):
                    _read_argument(word, selection, root, files)
    return selection


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def _simple_commands(command: str) -> Iterator[Sequence[str]]:
    lexer = shlex.shlex(command.replace("\\\n", " ").replace("\n", ";"), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    try:
        for word in [*lexer, ";"]:
            if word.strip(";&|()"):
                words.append(word)
            elif word and words:
                yield words
                words = []
    except ValueError:
        return


def _read_argument(word: str, selection: Selection, root: str, files: Collection[str]) -> None:
    if word.startswith("-"):
        selection.chooses_tests |= bool(_CHOOSES_TESTS.fullmatch(word))
        selection.chooses_files |= bool(_CHOOSES_FILES.fullmatch(word))
        return
    name, _, test = word.partition("::")
    if re.search(r"[*?$`{]", name):
        selection.chooses_files = True
        return
    path = _from_root(name, selection.folder, root)
    if path in files and path.endswith(".py"):
        (selection.split_files if test else selection.paths).append(path)
    elif any(is_within(file, path) for file in files):
        selection.paths.append(path)
    elif re.fullmatch(r"\w+(\.\w+)*", name):
        _read_dotted_name(name.split("."), selection, files)


def _read_dotted_name(parts: Sequence[str], selection: Selection, files: Collection[str]) -> None:
    for length in range(len(parts), 0, -1):
        stem = "/".join(parts[:length])
        endings = (f"/{stem}.py", f"/{stem}/__init__.py")
        if found := [file for file in files if f"/{file}".endswith(endings)]:
            (selection.paths if length == len(parts) else selection.split_files).extend(found)
            return


def _from_root(name: str, folder: str, root: str) -> str:
    path = posixpath.relpath(posixpath.join(root or "/", folder, name), root or "/")
    return "" if path == "." else path
