"""A rule about a call also fits calls that are spelt differently in ways that the fix did not touch."""

import ast
import copy
from collections.abc import Iterable, Iterator, Mapping

from genesis_cluster.core.proposers.schemas.pattern import HOLE, Pattern, hole_of, nodes


def aliased(pattern: Pattern, aliases: Mapping[str, str]) -> Pattern:
    """With the names that a file has given to its imports."""
    if pattern.needs.isdisjoint(aliases):
        return pattern
    renamed = Pattern(copy.deepcopy(pattern.before), copy.deepcopy(pattern.after))
    rename([*nodes(renamed.before), *nodes(renamed.after)], aliases)
    return renamed


def rename(code: Iterable[ast.AST], names: Mapping[str, str]) -> None:
    for node in code:
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)


def fitted(pattern: Pattern, call: ast.AST) -> Pattern:
    before, after = copy.copy(pattern.before), copy.copy(pattern.after)
    if not (isinstance(call, ast.Call) and isinstance(before, ast.Call) and isinstance(after, ast.Call)):
        return pattern
    holes = (ast.Name(f"_e{number}_") for number in range(1000, 2000))
    for fit in (_fit_qualifier, _fit_arguments, _fit_keywords):
        fit(before, after, call, holes)
    return Pattern(before, after)


def _fit_qualifier(before: ast.Call, after: ast.Call, call: ast.Call, holes: Iterator[ast.Name]) -> None:
    """`module.f(x)` for `f(x)`, and the reverse."""
    match before.func, after.func, call.func:
        case ast.Name(id=old), ast.Name(id=new), ast.Attribute() if not HOLE.search(f"{old} {new}"):
            hole = next(holes)
            before.func, after.func = ast.Attribute(hole, old), ast.Attribute(hole, new)
        case ast.Attribute(value=module, attr=old), ast.Attribute(value=same, attr=new), ast.Name():
            if hole_of(module) == hole_of(same) and _used_once(module, after):
                before.func, after.func = ast.Name(old), ast.Name(new)


def _fit_arguments(before: ast.Call, after: ast.Call, call: ast.Call, holes: Iterator[ast.Name]) -> None:
    """Any number of them, if the rule only passes them on."""
    kept, added = after.args[: len(before.args)], after.args[len(before.args) :]
    passed_on = list(map(hole_of, kept)) == list(map(hole_of, before.args))
    if (
        len(call.args) != len(before.args)
        and passed_on
        and all(_used_once(each, after) for each in before.args)
    ):
        before.args = [hole for _, hole in zip(call.args, holes, strict=False)]
        after.args = before.args + added


def _fit_keywords(before: ast.Call, after: ast.Call, call: ast.Call, holes: Iterator[ast.Name]) -> None:
    """In any order, and with others that the rule does not mention."""
    old, new = ({keyword.arg: keyword for keyword in side.keywords} for side in (before, after))
    given = [keyword.arg for keyword in call.keywords]
    if set(old) <= set(given) and not (set(given) - set(old)) & set(new):
        before.keywords = [old.get(name) or ast.keyword(name, next(holes)) for name in given]
        staying = [new.pop(k.arg, k) for k in before.keywords if k.arg in new or k.arg not in old]
        after.keywords = staying + list(new.values())


def _used_once(node: ast.expr, within: ast.Call) -> bool:
    hole = hole_of(node)
    return hole is not None and sum(hole_of(each) == hole for each in ast.walk(within)) == 1
