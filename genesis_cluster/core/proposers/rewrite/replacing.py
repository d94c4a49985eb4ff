"""SEARCH/REPLACE edits. One is applied only where it can mean a single thing."""

import re
from collections.abc import Sequence

from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.rewrite.document import open_document
from genesis_cluster.core.proposers.rewrite.replies import Replacement, Unusable
from genesis_cluster.core.proposers.rewrite.syntax import margin

_PATH = re.compile(r"(?:[\w-][\w.-]*/)*[\w-][\w.-]*\.\w+")


def apply_replacements(
    problem: Problem, edits: Sequence[Replacement], shown: Sequence[str]
) -> dict[str, list[str]]:
    """The new lines by path. An edit that names no file is looked for in those that were `shown`."""
    changed: dict[str, list[str]] = {}
    named = None
    for edit in edits:
        named = _named_path(problem, edit) or named
        if named in problem.acceptance.frozen_paths:
            raise Unusable(f"{named} is a test or a protected file, and may not be changed.")
        if not any(line.strip() for line in edit.search):
            if not named or named in changed or problem.files.get(named, b"").strip():
                raise Unusable("An empty SEARCH only creates a file: name a new one on the line before it.")
            changed[named] = edit.replace
            continue
        paths = [named] if named else shown
        outcomes = [(p, new) for p in paths for new in _outcomes(_current(problem, changed, p), edit)]
        where = ", ".join(paths)
        if not outcomes:
            raise Unusable(f"The SEARCH text is not in {where}. Name the file, and copy its lines exactly.")
        if len(outcomes) > 1:
            raise Unusable(f"The SEARCH text matches more than once in {where}. Include the lines around it.")
        changed.update(outcomes)
    return changed


def _current(problem: Problem, changed: dict[str, list[str]], path: str) -> list[str]:
    document = open_document(problem.files, path)
    return changed.get(path, document.lines if document else [])


def _named_path(problem: Problem, edit: Replacement) -> str | None:
    heading = edit.heading.strip(" \t#*`:'\"").removeprefix("./")
    for name in (heading, *(word.removeprefix("./") for word in _PATH.findall(heading))):
        matches = [name] if name in problem.files else [p for p in problem.files if p.endswith(f"/{name}")]
        if len(matches) > 1:
            raise Unusable(f"Several files are called {name}. Give the whole path.")
        if matches:
            return matches[0]
    if not _PATH.fullmatch(heading):
        return None
    if edit.search:
        raise Unusable(f"There is no file {heading}.")
    return heading


def _outcomes(lines: list[str], edit: Replacement) -> list[list[str]]:
    """Up to two results, by the strictest reading that has any: exact, re-indented, or within lines."""
    size = len(edit.search)
    for key in (str.rstrip, str.strip):
        wanted, keys = list(map(key, edit.search)), list(map(key, lines))
        if starts := [index for index in range(len(lines)) if keys[index : index + size] == wanted]:
            return [lines[:i] + _aligned(edit, lines[i : i + size]) + lines[i + size :] for i in starts[:2]]
    text, search = "\n".join(lines), "\n".join(edit.search)
    # Half a line may match, but not half a word: "count" is not in "discount".
    pattern = (r"\b" if re.match(r"\w", search) else "") + f"(?={re.escape(search)}"
    pattern += (r"\b" if re.match(r"\w", search[-1]) else "") + ")"
    starts = [match.start() for match in re.finditer(pattern, text)]
    return [(text[:i] + "\n".join(edit.replace) + text[i + len(search) :]).split("\n") for i in starts[:2]]


def _aligned(edit: Replacement, found: list[str]) -> list[str]:
    """The replacement, indented as the file indents the lines that matched."""
    margins = {
        margin(ours): margin(theirs) for ours, theirs in zip(edit.search, found, strict=True) if ours.strip()
    }

    def align(line: str) -> str:
        known = max(filter(line.startswith, margins), key=len, default=None)
        return line if known is None or not line.strip() else margins[known] + line[len(known) :]

    return list(map(align, edit.replace))
