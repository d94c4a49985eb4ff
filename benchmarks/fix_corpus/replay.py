"""Every family's edits at the statements that a fix changed, and which of them are the fix."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.fix_corpus.fixes import Fix, files_before, git
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.search.clues import Clues
from genesis_cluster.core.proposers.search.families import FAMILIES
from genesis_cluster.core.proposers.search.kinds import called
from genesis_cluster.core.proposers.search.naturalness import Naturalness
from genesis_cluster.core.proposers.search.scope import Module
from genesis_cluster.core.proposers.search.site import sites
from genesis_cluster.core.proposers.source import (
    Source,
    Sources,
    first_line,
    is_docstring,
    last_line,
    own_nodes,
    statements,
)
from genesis_cluster.internal.search_pb2 import Edit
from genesis_cluster.internal.testing_pb2 import Acceptance, TestReport

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? .*\n((?:[-+\\].*\n)*)", re.MULTILINE)
_NOT_CODE = re.compile(r"(^|\s)#.*|^(import|from) .*|\bu(?=['\"])", re.MULTILINE)
_TOKEN = re.compile(r"\w+|[^\w\s(),'\"\\]")
_WIDEST = 25
_MOST_NEW_TOKENS = 20
_IGNORED_FIELDS = ("kind", "annotation", "returns", "type_comment", "type_ignores")


class Offer(NamedTuple):
    family: str
    weight: float
    naturalness: float
    edit: int
    """The same number for the same edit."""
    is_fix: bool


def replay(fix: Fix) -> list[Offer] | None:
    """None if Python 3 cannot parse the file, or if only imports, annotations, versions or prose change.

    A fix that is too wide or too long for one edit is not replayed, and so counts as missed.
    """
    files = files_before(fix)
    sources = Sources(files)
    source = sources.get(fix.path)
    if not source or not (fixed := _parsed(git(fix.clone, "show", f"{fix.commit}:{fix.path}"))):
        return None
    changed, gained = _changes(source, fix.diff)
    if not changed or (not any(gained.values()) and same_code(source.tree, fixed)):
        return None
    lines = [statement.lineno for statement in changed]
    if max(lines) - min(lines) > _WIDEST or (+gained).total() > _MOST_NEW_TOKENS:
        return []
    # Parsing the whole folder for each fix would take most of the time.
    callees = {called(node) for statement in changed for node in own_nodes(statement)} - {""}
    defines = re.compile(rf"(def|class) ({'|'.join(callees)})[(:]".encode())
    sources.paths = [path for path, data in files.items() if path != fix.path and defines.search(data)][:1]
    module = module_of(sources, fix.path)
    return list(offers(module, [s for s in module.holders if s in changed], fixed, gained))


def module_of(sources: Sources, path: str) -> Module:
    """With no failure to give clues."""
    source = sources.get(path)
    assert source
    return Module(source, sources, Clues(Problem("", {}, Acceptance(), TestReport(), 0), sources))


def offers(
    module: Module, suspects: list[ast.stmt], fixed: ast.Module, gained: Counter[str]
) -> Iterator[Offer]:
    naturalness = Naturalness(module.sources)
    known: dict[bytes, tuple[int, bool]] = {}
    for site in (site for statement in suspects for site in sites(module, statement)):
        for family, _ in FAMILIES:
            for change in family(site):
                if change.weight and (edit := site.edit(change)):
                    if (key := edit.SerializeToString()) not in known:
                        known[key] = len(known), _is_fix(module.source.data, edit, fixed, gained)
                    yield Offer(family.__name__, change.weight, naturalness.of(site, change), *known[key])


def _is_fix(data: bytes, edit: Edit, fixed: ast.Module, gained: Counter[str]) -> bool:
    start = data.rfind(b"\n", 0, edit.start) + 1
    end = stop if (stop := data.find(b"\n", edit.end)) >= 0 else len(data)
    new = data[start : edit.start] + edit.replacement + data[edit.end : end]
    # Counting tokens first spares parsing the file for nearly every edit.
    if difference(data[start:end].decode(errors="replace"), new.decode(errors="replace")) != gained:
        return False
    return same_code(_parsed(data[:start] + new + data[end:]), fixed)


def _changes(source: Source, diff: str) -> tuple[set[ast.stmt], Counter[str]]:
    """The statements that were changed or have new ones beside them, and the tokens gained and lost."""
    everything = list(statements(source.tree))
    changed: set[ast.stmt] = set()
    removed = added = ""
    for start, count, body in _HUNK.findall(diff):
        old, new = (
            "\n".join(line[1:] for line in body.split("\n") if line.startswith(sign)) for sign in "-+"
        )
        if count == "0":
            above = [s for s in everything if first_line(s) <= int(start)]
            ended = max((last_line(s) for s in above if last_line(s) <= int(start)), default=0)
            holding = [s for s in above if last_line(s) > int(start) and s.lineno > ended][-1:]
            below = everything[len(above) :][:1]
            inside = holding and not hasattr(holding[0], "body")
            found = holding if inside else [s for s in above if last_line(s) == ended] + below
        else:
            lines = range(int(start), int(start) + int(count or 1))
            found = [
                s for n in lines for s in [s for s in everything if first_line(s) <= n <= last_line(s)][-1:]
            ]
        if any(map(_counts, found)) and _NOT_CODE.sub("", old).split() != _NOT_CODE.sub("", new).split():
            changed.update(filter(_counts, found))
            removed, added = f"{removed}\n{old}", f"{added}\n{new}"
    return changed, difference(removed, added)


def difference(old: str, new: str) -> Counter[str]:
    tokens = Counter(_TOKEN.findall(_NOT_CODE.sub("", new)))
    tokens.subtract(_TOKEN.findall(_NOT_CODE.sub("", old)))
    return tokens


def _counts(node: object) -> bool:
    match node:
        case ast.Import(col_offset=0) | ast.ImportFrom(col_offset=0):
            return False
        case ast.Assign(targets=[ast.Name(id=name)]):
            return not name.startswith("__version")
    return not (isinstance(node, ast.AST) and is_docstring(node))


def same_code(a: object, b: object) -> bool:
    if isinstance(a, list) and isinstance(b, list):
        ours, theirs = list(filter(_counts, a)), list(filter(_counts, b))
        return len(ours) == len(theirs) and all(map(same_code, ours, theirs))
    if type(a) is not type(b) or not isinstance(a, ast.AST):
        return type(a) is type(b) and a == b
    return all(same_code(getattr(a, f), getattr(b, f)) for f in a._fields if f not in _IGNORED_FIELDS)


def _parsed(data: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(data)
    except (SyntaxError, ValueError):
        return None
