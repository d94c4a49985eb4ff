"""From one changed spot to a rule: what the fix only carried along becomes a hole."""

import ast
import copy
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping, Set
from itertools import count
from typing import cast

from genesis_cluster.core.proposers.schemas.pattern import (
    Side,
    fields,
    form_of,
    hole_of,
    nodes,
    place_of,
    text_of,
)
from genesis_cluster.faculties.learning.schemas.differences import Spot
from genesis_cluster.v1.dream_pb2 import Rule

_Swap = Callable[[ast.AST, ast.AST | None], ast.AST | None]


def abstract(spot: Spot, variables: Set[str], constants: Mapping[str, str]) -> Rule | None:
    """`variables` are the names that other code would spell differently; `constants` has some values."""
    return _Abstraction(spot, variables, constants).rule()


class _Abstraction:
    def __init__(self, spot: Spot, variables: Set[str], constants: Mapping[str, str]) -> None:
        self._spot = spot
        self._variables = variables
        self._constants = constants
        self._kept = Counter(
            _key(node) for node in nodes(spot.after) if isinstance(node, ast.expr | ast.stmt)
        )
        self._kept_blocks = {text_of(block) for node in nodes(spot.after) for block in _blocks(node)}
        self._numbers = count(1)
        self._holes: dict[str, str] = {}
        self._literals: dict[str, deque[str]] = defaultdict(deque)
        """Two equal literals are two holes: in other code they may differ."""
        self._free: dict[str, str] = {}

    def rule(self) -> Rule | None:
        spot = self._spot
        before = self._rebuilt(spot.before, self._in_before)
        after = self._rebuilt(spot.after, self._in_after)
        # One variable for another is what edit search tries anyway.
        if text_of(before) == text_of(after) or (hole_of(before) and hole_of(after)):
            return None
        root = spot.before[0] if isinstance(spot.before, list) else spot.before
        rule = Rule(before=text_of(before), after=text_of(after), statements=isinstance(before, list))
        rule.place, rule.form = place_of(root, spot.parent), form_of(root)
        for variable, hole in self._free.items():
            rule.free_holes.add(hole=hole, variable=variable, constant=self._constants.get(variable, ""))
        return rule

    def _in_before(self, node: ast.AST, parent: ast.AST | None) -> ast.AST | None:
        if not isinstance(node, ast.expr | ast.stmt) or _is_fragment(node, parent):
            return None
        key = _key(node)
        if isinstance(node, ast.Constant):
            if len(self._literals[key]) >= self._kept[key]:
                return None
            self._literals[key].append(f"_e{next(self._numbers)}_")
            return ast.Name(self._literals[key][-1])
        called = isinstance(parent, ast.Call) and node is parent.func
        variable = isinstance(node, ast.Name) and node.id in self._variables
        if variable or (self._kept[key] and not called):
            if key not in self._holes:
                self._holes[key] = f"_{'s' if isinstance(node, ast.stmt) else 'e'}{next(self._numbers)}_"
            return _hole(self._holes[key])
        return None

    def _in_after(self, node: ast.AST, parent: ast.AST | None) -> ast.AST | None:
        if not isinstance(node, ast.expr | ast.stmt) or _is_fragment(node, parent):
            return None
        if waiting := self._literals.get(key := _key(node)):
            return ast.Name(waiting.popleft())
        if key in self._holes:
            return _hole(self._holes[key])
        if isinstance(node, ast.Name) and node.id in self._variables:
            if node.id not in self._free:
                self._free[node.id] = f"_e{next(self._numbers)}_"
            return ast.Name(self._free[node.id])
        return None

    def _rebuilt(self, side: Side, swap: _Swap) -> Side:
        if isinstance(side, list):
            return [cast(ast.stmt, self._copy(node, None, swap)) for node in side]
        return cast(ast.expr, self._copy(side, None, swap))

    def _copy(self, node: ast.AST, parent: ast.AST | None, swap: _Swap) -> ast.AST:
        if swapped := swap(node, parent):
            return swapped
        copied = copy.copy(node)
        for name, value in fields(node):
            if isinstance(value, list):
                setattr(
                    copied,
                    name,
                    self._whole_block(value, swap)
                    or [self._copy(v, node, swap) if isinstance(v, ast.AST) else v for v in value],
                )
            elif isinstance(value, ast.AST):
                setattr(copied, name, self._copy(value, node, swap))
        return copied

    def _whole_block(self, block: list[ast.stmt], swap: _Swap) -> list[ast.AST] | None:
        """A block that the fix kept is one hole, so that it matches blocks of any length."""
        if len(block) < 2 or not isinstance(block[0], ast.stmt):
            return None
        key = f"block {text_of(block)}"
        if swap == self._in_before and text_of(block) in self._kept_blocks and key not in self._holes:
            self._holes[key] = f"_s{next(self._numbers)}_"
        return [_hole(self._holes[key])] if key in self._holes else None


def _is_fragment(node: ast.AST, parent: ast.AST | None) -> bool:
    """Syntax that no other expression could stand in for."""
    if isinstance(parent, ast.FormattedValue) and node is parent.format_spec:
        return True
    return isinstance(parent, ast.JoinedStr) or isinstance(node, ast.Slice | ast.Starred | ast.FormattedValue)


def _blocks(node: ast.AST) -> list[list[ast.stmt]]:
    lists = (value for _, value in fields(node) if isinstance(value, list))
    return [block for block in lists if block and isinstance(block[0], ast.stmt)]


def _key(node: ast.AST) -> str:
    return f"{type(node).__name__} {ast.unparse(node)}"


def _hole(name: str) -> ast.AST:
    return ast.Expr(ast.Name(name)) if name.startswith("_s") else ast.Name(name)
