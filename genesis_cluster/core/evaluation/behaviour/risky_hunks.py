"""Tells a hunk that removes a check or changes a value from one that only rearranges code."""

import ast
import re
from collections.abc import Hashable, Iterable, Iterator

from genesis_cluster.core.evaluation.behaviour.handlers import LOGS, discards, is_handler
from genesis_cluster.core.evaluation.behaviour.hunks import Hunk, code_of
from genesis_cluster.core.evaluation.behaviour.python_file import BLOCKS, Function, name_of
from genesis_cluster.core.evaluation.behaviour.source_change import SourceChange

REMOVES_A_CHECK = "removes a check"
CHANGES_A_CHECK = "changes a check"
CHANGES_A_VALUE = "changes a value"
SWALLOWS_ERRORS = "swallows errors"
_EXITS = ast.Raise | ast.Return | ast.Continue | ast.Break
_REFUSES = re.compile(r"fail|abort|exit|error|reject|deny")
_OPERATORS = ast.operator | ast.cmpop | ast.boolop
_HARMLESS_KEYWORDS = ("stacklevel", "help", "doc", "description")


def risks_of(source: SourceChange) -> dict[Hunk, str]:
    """Each risky hunk, with one of the phrases above."""
    old = {code_of(each) for hunk in source.hunks for each in _checks(hunk, hunk.old)}
    new = {code_of(each) for hunk in source.hunks for each in _checks(hunk, hunk.new)}
    risks = {
        hunk: _risk_to_checks(hunk, old, new) or _other_risk(hunk, source.new_code) for hunk in source.hunks
    }
    return {hunk: risk for hunk, risk in risks.items() if risk}


def _risk_to_checks(hunk: Hunk, old_checks: set[Hashable], new_checks: set[Hashable]) -> str:
    """A check that is found elsewhere in the change has only moved."""
    if not hunk.is_header and any(isinstance(each, Function | ast.ClassDef) for each in hunk.old):
        return ""
    gone = [each for each in _checks(hunk, hunk.old) if code_of(each) not in new_checks]
    added = [each for each in _checks(hunk, hunk.new) if code_of(each) not in old_checks]
    if hunk.new and not hunk.is_header:
        # A call that gives way to other code is no check that was dropped.
        gone, added = ([each for each in side if not isinstance(each, ast.Expr)] for side in (gone, added))
    is_guard = hunk.is_header and _is_guard(hunk.old[0])
    if len(gone) > len(added) or (is_guard and added and not gone and _is_conjunction(hunk.new[0])):
        return REMOVES_A_CHECK
    return CHANGES_A_CHECK if (is_guard and gone) or _feeds_a_guard(hunk) else ""


def _feeds_a_guard(hunk: Hunk) -> bool:
    """Whether it only inserts code, which gives another value to a name that an old refusal then tests."""
    before = hunk.file.before(hunk.scope.innermost) if hunk.scope.innermost else None
    if hunk.old or not before:
        return False
    stored = {
        node.id
        for node in hunk.nodes(hunk.new)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    guards = (
        node for node in ast.walk(before) if isinstance(node, ast.If) and isinstance(node.body[-1], ast.Raise)
    )
    return any(
        isinstance(node, ast.Name) and node.id in stored for guard in guards for node in ast.walk(guard.test)
    )


def _other_risk(hunk: Hunk, new_code: set[Hashable]) -> str:
    if _count_suppressions(hunk.nodes(hunk.new)) > _count_suppressions(hunk.nodes(hunk.old)):
        return SWALLOWS_ERRORS
    edited = len(hunk.old) == len(hunk.new) == 1 and not (hunk.unchanged or _is_harmless(hunk.new[0]))
    differences = _differences(hunk.old[0], hunk.new[0], hunk.is_header) if edited else ()
    return (
        CHANGES_A_VALUE
        if any(_changes_a_value(*pair, new_code, hunk.is_header) for pair in differences)
        else ""
    )


def _checks(hunk: Hunk, statements: Iterable[ast.stmt]) -> list[ast.AST]:
    """Conditions, refusals, decorators, and calls that are made for their effect."""
    found: dict[ast.AST, None] = {}
    for node in hunk.nodes(list(statements)):
        match node:
            case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.Assert(test):
                found.update(dict.fromkeys(_conditions(test)))
            case ast.BoolOp(ast.And()) | ast.Compare():
                found.update(dict.fromkeys(_conditions(node)))
            case ast.comprehension(ifs=checks):
                found.update(dict.fromkeys(checks))
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                found.update(dict.fromkeys(node.decorator_list))
            case ast.Raise():
                found[node] = None
            case ast.Expr(ast.Call() | ast.Await()) if not _is_harmless(node):
                found[node] = None
    return list({code_of(each): each for each in found}.values())


def _conditions(test: ast.expr) -> Iterator[ast.expr]:
    match test:
        case ast.BoolOp(_, values):
            for value in values:
                yield from _conditions(value)
        case ast.UnaryOp(ast.Not(), operand):
            yield from _conditions(operand)
        case ast.Compare(left, [_, _, *_] as operators, rest):
            links = zip([left, *rest], operators, rest, strict=False)
            yield from (ast.Compare(one, [operator], [other]) for one, operator, other in links)
        case ast.Constant():
            pass
        case _:
            yield test


def _is_guard(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(body=[*_, ast.Expr(ast.Call(called))]):
            return bool(_REFUSES.search(name_of(called)))
        case ast.If(body=[*_, last]):
            return isinstance(last, _EXITS)
    return False


def _is_conjunction(guard: ast.stmt) -> bool:
    """If it gains a condition, it applies to less than it did."""
    match guard:
        case ast.If(ast.BoolOp(ast.And())):
            return True
    return False


def _count_suppressions(nodes: Iterable[ast.AST]) -> int:
    return sum(isinstance(node, ast.With) and is_handler(node) and discards(node) for node in nodes)


def _differences(old: object, new: object, header_only: bool = False) -> Iterator[tuple[object, object]]:
    """The smallest parts in which the two differ."""
    if code_of(old) == code_of(new) or (isinstance(old, ast.keyword) and old.arg in _HARMLESS_KEYWORDS):
        return
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for pair in zip(old, new, strict=True):
            yield from _differences(*pair)
    elif (
        isinstance(old, ast.Constant)
        or type(old) is not type(new)
        or _contains(old, new)
        or (isinstance(old, ast.BoolOp) and isinstance(new, ast.BoolOp) and _is_regrouped(old, new))
    ):
        yield old, new
    elif isinstance(old, ast.AST):
        for name, value in ast.iter_fields(old):
            if name not in ("annotation", "returns") and not (header_only and name in BLOCKS):
                yield from _differences(value, getattr(new, name))
    else:
        yield old, new


def _is_regrouped(old: ast.BoolOp, new: ast.BoolOp) -> bool:
    return type(old.op) is not type(new.op) and code_of(old.values) != code_of(new.values)


def _contains(whole: object, part: object) -> bool:
    return isinstance(whole, ast.expr) and code_of(part) in map(code_of, ast.walk(whole))


def _changes_a_value(old: object, new: object, new_code: set[Hashable], is_condition: bool) -> bool:
    def is_gone(node: ast.AST) -> bool:
        return code_of(node) not in new_code

    match old, new:
        case ast.Constant(str(before)), ast.Constant(str(after)):
            # Longer texts are messages.
            return len(before.split()) < 3 and len(after.split()) < 3
        case ast.Constant(), ast.Constant():
            return True
        case ast.BoolOp(), ast.expr() if is_condition:
            # Those are counted as checks.
            return False
        case ast.expr(), ast.expr():
            return (isinstance(new, ast.Constant) or _contains(old, new)) and is_gone(old)
        case list(), list():
            # Fewer arguments, or fewer members.
            kept = set(map(code_of, new))
            dropped = [
                getattr(each, "value", each) if isinstance(each, ast.keyword) else each
                for each in old
                if code_of(each) not in kept
            ]
            return len(old) - len(dropped) == len(new) and any(
                isinstance(each, ast.expr) and is_gone(each) for each in dropped
            )
    return isinstance(old, _OPERATORS)


def _is_harmless(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(attr=name))):
            return name in LOGS
        case ast.Assign([ast.Name(name)]):
            return name.startswith("__") or "version" in name.lower()
    return isinstance(statement, ast.Raise | ast.Import | ast.ImportFrom)
