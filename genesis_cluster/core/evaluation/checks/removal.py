"""The rule against blind edits that pass by taking behaviour away."""

import ast
from collections.abc import Iterator, Sequence

from genesis_cluster.core.evaluation.findings import Finding, Place, listed
from genesis_cluster.core.evaluation.judged_change import JudgedChange


def blind_edit_keeps_behaviour(patch: JudgedChange) -> Iterator[Finding]:
    if patch.request.blind and patch.sources and all(_reduces(s.old, s.new) for s in patch.sources):
        yield Finding.review(
            f"a blind edit only removes behaviour from {listed(s.path for s in patch.sources)}, "
            "which the tests may simply not cover",
            Place(patch.sources[0].path),
        )


def _reduces(old: object, new: object) -> bool:
    """Whether `new` is `old` less some statements, operands or conditions."""
    match old, new:
        case ast.BoolOp(op, values), ast.BoolOp() if type(op) is type(new.op) and _keeps(values, new.values):
            return True
        case ast.BoolOp(values=values), ast.expr() if any(_reduces(value, new) for value in values):
            return True
        case ast.IfExp(_, body, otherwise), ast.expr() if _reduces(body, new) or _reduces(otherwise, new):
            return True
        case ast.BoolOp() | ast.Compare(), ast.Constant(value=bool()):
            return True
        case ast.AST(), ast.AST():
            return type(old).__name__ == type(new).__name__ and all(
                _field_reduces(name, value, getattr(new, name)) for name, value in ast.iter_fields(old)
            )
        case list(), list():
            return len(old) == len(new) and all(map(_reduces, old, new))
    return type(old) is type(new) and old == new


def _field_reduces(name: str, old: object, new: object) -> bool:
    if name == "test" and isinstance(new, ast.Constant) and not isinstance(old, ast.Constant):
        return True
    if (
        name in ("body", "orelse", "finalbody", "handlers", "ifs")
        and isinstance(old, list)
        and isinstance(new, list)
    ):
        # A new exit drops whatever would have followed it.
        left = any(isinstance(node, ast.Break | ast.Continue | ast.Return) for node in old)
        return _keeps(old, [node for node in new if not _does_nothing(node) and (left or not _leaves(node))])
    return _reduces(old, new)


def _does_nothing(node: ast.AST) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Constant) and node.value is True)


def _leaves(node: ast.AST) -> bool:
    return isinstance(node, ast.Break | ast.Continue) or (isinstance(node, ast.Return) and not node.value)


def _keeps(old: Sequence[ast.AST], new: Sequence[ast.AST]) -> bool:
    """Whether `new` is a subsequence of `old`, where an `if` may give way to its branches."""
    remaining = list(reversed(old))
    for wanted in new:
        while remaining and not _reduces(remaining[-1], wanted):
            dropped = remaining.pop()
            if isinstance(dropped, ast.If):
                remaining += reversed(dropped.body + dropped.orelse)
        if not remaining:
            return False
        remaining.pop()
    return True
