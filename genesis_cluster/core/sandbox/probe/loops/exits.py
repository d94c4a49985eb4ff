"""Sorts a loop's exit conditions into those that recede and those whose values must repeat."""

from __future__ import annotations

import ast
from types import FrameType
from typing import Any

from .effects import PURE, UNKNOWN
from .slicing import Dependencies
from .syntax import Loop, Path, atoms, path_of, paths_in
from .values import look_up

ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)


class _Unsteady(Exception):
    """The expression is not a number that moves in one direction only."""


class Exits:
    """Made between two iterations. If `deciding` then returns to an earlier state, the loop never ends."""

    def __init__(self, loop: Loop, frame: FrameType) -> None:
        self._frame = frame
        self._dependencies = Dependencies(loop, frame)
        self._calls_unknown = any(UNKNOWN in self._dependencies.effects(node) for node, _ in loop.statements)
        self._fixed: list[ast.AST] = list(self._dependencies.hazards())
        conditions = loop.exits + (loop.shortcuts if len(loop.exits) > 1 else [])
        for atom in (atom for condition in conditions for atom in atoms(condition)):
            if not self._recedes(atom):
                self._fixed.append(atom)
        self.deciding = sorted(self._dependencies.slice(self._fixed))
        """Everything but the counters that recede."""
        self.is_private = all(self._dependencies.is_private(path) for path in self._all_read(conditions))

    def _all_read(self, conditions: list[ast.AST]) -> set[Path]:
        return set(self.deciding).union(*map(self._dependencies.reads, conditions))

    def _recedes(self, atom: ast.AST) -> bool:
        gap = atom
        if isinstance(atom, ast.Compare) and isinstance(atom.ops[0], ORDERINGS):
            gap = ast.BinOp(atom.left, ast.Sub(), atom.comparators[0])
        try:
            return self._direction(gap, ()) * self._sign(gap) > 0
        except _Unsteady:
            return False

    def _direction(self, node: ast.AST, asking: tuple[Path, ...]) -> int:
        """1 if it never falls, -1 if it never rises, and 0 if the loop leaves it alone."""
        if self._dependencies.effects(node) - {PURE}:
            raise _Unsteady
        writers = self._dependencies.writers(self._dependencies.reads(node))
        if not writers:
            self._fixed.append(node)
            return 0
        if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Sub)):
            sign = 1 if isinstance(node.op, ast.Add) else -1
            return _agreed([self._direction(node.left, asking), sign * self._direction(node.right, asking)])
        path = path_of(node)
        if not path or path in asking:
            raise _Unsteady
        if self._calls_unknown and (len(path) > 1 or not self._dependencies.is_local(path[0])):
            # A call could move it the other way.
            raise _Unsteady
        return _agreed([self._step(writer.node, node, (*asking, path)) for writer in writers])

    def _step(self, statement: ast.AST, variable: ast.AST, asking: tuple[Path, ...]) -> int:
        if isinstance(statement, ast.AugAssign):
            changed: list[ast.expr] = [statement.target]
            operator, amount = statement.op, statement.value
        elif isinstance(statement, ast.Assign) and isinstance(statement.value, ast.BinOp):
            value = statement.value
            changed, operator, amount = [*statement.targets, value.left], value.op, value.right
        else:
            raise _Unsteady
        sign = self._sign(amount)
        drift = self._direction(amount, asking)
        if any(path_of(each) != path_of(variable) for each in changed) or drift not in (0, sign):
            raise _Unsteady
        if isinstance(operator, (ast.Add, ast.Sub)):
            return sign if isinstance(operator, ast.Add) else -sign
        if isinstance(operator, ast.Mult) and self._number(amount) >= 1 and self._sign(variable):
            return self._sign(variable)
        raise _Unsteady

    def _sign(self, node: ast.AST) -> int:
        number = self._number(node)
        return (number > 0) - (number < 0)

    def _number(self, node: Any) -> float:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub):
            return self._number(node.left) - self._number(node.right)
        frame, dependencies = self._frame, self._dependencies
        is_stored = all(
            look_up(frame, path)[0] == path and dependencies.is_plain(path) for path in paths_in(node)
        )
        assigns = any(isinstance(inner, ast.NamedExpr) for inner in ast.walk(node))
        if not is_stored or assigns or dependencies.effects(node) - {PURE} or not isinstance(node, ast.expr):
            raise _Unsteady
        try:
            code = compile(ast.fix_missing_locations(ast.Expression(node)), "<condition>", "eval")
            number = eval(code, {**frame.f_globals, **frame.f_locals})
        except Exception:
            raise _Unsteady from None
        if type(number) not in (int, float):
            raise _Unsteady
        return number  # type: ignore[no-any-return]


def _agreed(directions: list[int]) -> int:
    if 1 in directions and -1 in directions:
        raise _Unsteady
    return max(directions, key=abs)
