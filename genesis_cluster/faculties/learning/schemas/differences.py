"""Where two versions of a file differ: the smallest expressions and runs of statements that hold a change."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import cast

from genesis_cluster.core.proposers.schemas.pattern import Side, fields
from genesis_cluster.core.proposers.source import Function, is_docstring

_DEFINITION = Function | ast.ClassDef
_NOT_BEHAVIOUR = ("annotation", "returns")
_NEVER_ALONE = ast.Slice | ast.Starred | ast.FormattedValue


@dataclass(frozen=True)
class Spot:
    before: Side
    after: Side
    parent: ast.AST
    functions: tuple[Function, ...]
    """Those around it in the old file."""


class _TooFine(Exception):
    """This difference makes sense only as part of the code around it."""


def spots(old: ast.Module, new: ast.Module) -> list[Spot]:
    """Definitions that are new, gone, renamed or lose a parameter are left out."""
    return list(_block(old.body, new.body, old, ()))


def _block(
    old: list[ast.stmt], new: list[ast.stmt], parent: ast.AST, functions: tuple[Function, ...]
) -> Iterator[Spot]:
    old, new = ([node for node in block if not is_docstring(node)] for block in (old, new))
    matcher = SequenceMatcher(None, list(map(_identity, old)), list(map(_identity, new)), autojunk=False)
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        gone, come = old[start:end], new[new_start:new_end]
        if tag == "equal" or list(map(type, gone)) == list(map(type, come)):
            for pair in zip(gone, come, strict=True):
                yield from _statement(*pair, parent, functions)
            continue
        gone, come = ([node for node in run if not isinstance(node, _DEFINITION)] for run in (gone, come))
        if gone:
            yield Spot(gone, come, parent, functions)
        # An insertion has no place of its own, so it takes a neighbour along.
        elif come and start < len(old):
            yield Spot([old[start]], [*come, old[start]], parent, functions)
        elif come and old:
            yield Spot([old[-1]], [old[-1], *come], parent, functions)


def _identity(node: ast.stmt) -> str:
    return f"def {node.name}" if isinstance(node, _DEFINITION) else ast.dump(node)


def _statement(old: ast.stmt, new: ast.stmt, parent: ast.AST, functions: tuple[Function, ...]) -> list[Spot]:
    if isinstance(old, _DEFINITION):
        inside = (*functions, old) if isinstance(old, Function) else functions
        if old.name != cast(_DEFINITION, new).name or _parameters(old) - _parameters(new):
            return []
        found = list(_block(old.body, cast(_DEFINITION, new).body, old, inside))
        if isinstance(old, Function) and len(old.args.defaults) == len(cast(Function, new).args.defaults):
            pairs = zip(old.args.defaults, cast(Function, new).args.defaults, strict=True)
            found += [Spot(a, b, old.args, functions) for a, b in pairs if ast.dump(a) != ast.dump(b)]
        return found
    try:
        return _inside(old, new, functions)
    except _TooFine:
        return [Spot([old], [new], parent, functions)]


def _parameters(node: ast.stmt) -> set[str]:
    return (
        {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        if isinstance(node, Function)
        else set()
    )


def _inside(old: ast.AST, new: ast.AST, functions: tuple[Function, ...]) -> list[Spot]:
    """The spots within two nodes. Changes to two of their expressions belong together, as in a swap."""
    if type(old) is not type(new):
        raise _TooFine
    found: list[Spot] = []
    changed = 0
    for name, value in fields(old):
        other = getattr(new, name)
        olds, news = (each if isinstance(each, list) else [each] for each in (value, other))
        if name in _NOT_BEHAVIOUR or list(map(_dump, olds)) == list(map(_dump, news)):
            continue
        if olds and news and isinstance(olds[0], ast.stmt):
            found += _block(olds, news, old, functions)
            continue
        if len(olds) != len(news) or not all(isinstance(each, ast.AST) for each in (*olds, *news)):
            raise _TooFine
        for a, b in zip(olds, news, strict=True):
            if ast.dump(a) != ast.dump(b):
                found += _child(a, b, old, functions)
                changed += 1
    if changed > 1:
        raise _TooFine
    return found


def _child(old: ast.AST, new: ast.AST, parent: ast.AST, functions: tuple[Function, ...]) -> list[Spot]:
    try:
        return _inside(old, new, functions)
    except _TooFine:
        called = isinstance(parent, ast.Call) and old is parent.func
        written = isinstance(getattr(old, "ctx", None), ast.Store | ast.Del)
        partial = isinstance(parent, ast.JoinedStr) or any(isinstance(n, _NEVER_ALONE) for n in (old, new))
        if called or written or partial or not (isinstance(old, ast.expr) and isinstance(new, ast.expr)):
            raise
        return [Spot(old, new, parent, functions)]


def _dump(value: object) -> str:
    return ast.dump(value) if isinstance(value, ast.AST) else repr(value)
