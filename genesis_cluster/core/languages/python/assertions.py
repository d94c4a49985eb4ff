"""What a Python test asserts."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from genesis_cluster.core.languages.assertions import Assertion, Strength

_CHECKS = re.compile(r"(?i)_?(assert|check|expect|verify)\w*|raises|warns|deprecated_call|\w*match_lines")
_EXPECTS_ERROR = re.compile(r"raises|warns|assert(Raises|Warns)\w*")
_VAGUE_METHOD = re.compile(r"assert(True|False|IsNotNone|IsNot|NotEqual|IsInstance)|assert_called")
_PARTIAL_METHOD = re.compile(
    r"assert((Not)?(In|Regex)|Almost\w+|(Less|Greater)(Equal)?)|assert_(any|called_once$)"
)
_TOLERANCES = {"abs": 1, "rel": 1, "abs_tol": 1, "rel_tol": 1, "atol": 1, "rtol": 1, "delta": 1, "places": -1}
_SWALLOWS = re.compile(r"\b(AssertionError|(Base)?Exception)\b")


def assertions_in(node: ast.AST) -> list[Assertion]:
    """Those that can fail. One that runs only under a condition is a step weaker."""
    body = getattr(node, "body", [])
    return [each for each in _in_block(body, conditional=False) if each.strength]


def _in_block(block: Sequence[ast.stmt], conditional: bool) -> Iterator[Assertion]:
    for statement in block:
        yield from _in_statement(statement, conditional)
        if isinstance(statement, ast.Return | ast.Continue | ast.Break):
            return
        if isinstance(statement, ast.If):
            conditional |= any(isinstance(last, ast.Return | ast.Continue) for last in statement.body[-1:])


def _in_statement(statement: ast.stmt, conditional: bool) -> Iterator[Assertion]:
    match statement:
        case ast.Assert(test=test):
            parts = test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]
            for part in parts:
                yield _assertion(f"assert {ast.unparse(part)}", part, _strength(part), conditional)
        case ast.Expr((ast.Call() as call) | ast.Await(ast.Call() as call)) if _CHECKS.fullmatch(_name(call)):
            yield _assertion(ast.unparse(call), call, _call_strength(call), conditional)
        case ast.With(items, body) | ast.AsyncWith(items, body):
            calls = [item.context_expr for item in items if isinstance(item.context_expr, ast.Call)]
            for call in (call for call in calls if _CHECKS.fullmatch(_name(call))):
                yield _assertion(f"with {ast.unparse(call)}", call, _call_strength(call), conditional)
            if not any(_name(call) == "suppress" and _SWALLOWS.search(ast.unparse(call)) for call in calls):
                yield from _in_block(body, conditional)
        case ast.If(ast.Constant(value), body, otherwise):
            yield from _in_block(body if value else otherwise, conditional)
        case ast.If(test, [*_, last] as body, otherwise):
            if _fails_the_test(last):
                yield _assertion(f"fail if {ast.unparse(test)}", test, Strength.PARTIAL, conditional)
            yield from _in_block(body, conditional=True)
            yield from _in_block(otherwise, conditional=True)
        case ast.Try(body, handlers, otherwise, finally_):
            if any(map(_fails_the_test, [*body[-1:], *otherwise[-1:]])):
                yield _assertion(f"fail after {ast.unparse(body[0])}", body[0], Strength.PARTIAL, conditional)
            swallowed = any(map(_swallows_failures, handlers))
            for block in ([] if swallowed else body, *(each.body for each in handlers), otherwise, finally_):
                yield from _in_block(block, conditional)
        case ast.For(iter=ast.List([]) | ast.Tuple([])):
            pass
        case ast.For(target, ast.List(rows) | ast.Tuple(rows), body):
            code = hash(tuple(map(ast.dump, (target, *body))))
            rounds = tuple(f"{code} {ast.dump(row)}" for row in rows)
            yield from (replace(each, rounds=rounds) for each in _in_block(body, conditional))
        case _:
            yield from _in_block(getattr(statement, "body", []), conditional)


def _assertion(text: str, node: ast.expr | ast.stmt, strength: Strength, conditional: bool) -> Assertion:
    if conditional and strength > Strength.VAGUE:
        strength = Strength(strength - 1)
    slack = _slack(node)
    if slack is None:
        return Assertion(text, strength, node.lineno)
    return Assertion(text, strength, node.lineno, re.sub(r"-?\d[\d._]*(e-?\d+)?", "", text), slack)


def _strength(test: ast.expr) -> Strength:
    match test:
        case _ if not any(isinstance(node, ast.Name) for node in ast.walk(test)):
            return Strength.NONE
        case ast.BoolOp(ast.Or(), values):
            return min(Strength.VAGUE, *map(_strength, values))
        case ast.Compare(left, [ast.Eq() | ast.Is()], [right]):
            return _equality_strength(left, right)
        case ast.Compare(ops=[ast.NotEq() | ast.IsNot()]):
            return Strength.VAGUE
        case ast.Compare():
            return Strength.PARTIAL
        case ast.Call() if _name(test) in ("startswith", "endswith", "match", "search", "all", "isclose"):
            return Strength.PARTIAL
    return Strength.VAGUE


def _equality_strength(left: ast.expr, right: ast.expr) -> Strength:
    if ast.dump(left) == ast.dump(right):
        return Strength.NONE
    sides = (side for side in (left, right) if isinstance(side, ast.Call))
    partial = any(_name(side) in ("len", "type", "bool", "approx") for side in sides)
    return Strength.PARTIAL if partial else Strength.EXACT


def _call_strength(call: ast.Call) -> Strength:
    name = _name(call)
    if _EXPECTS_ERROR.fullmatch(name):
        if name.endswith("Regex") or any(keyword.arg == "match" for keyword in call.keywords):
            return Strength.EXACT
        return (
            Strength.VAGUE if call.args and _SWALLOWS.search(ast.unparse(call.args[0])) else Strength.PARTIAL
        )
    if name == "assertTrue" and call.args:
        return _strength(call.args[0])
    if name == "assertEqual" and len(call.args) > 1:
        return _equality_strength(*call.args[:2])
    if _VAGUE_METHOD.fullmatch(name):
        return Strength.VAGUE
    return Strength.PARTIAL if _PARTIAL_METHOD.match(name) else Strength.EXACT


def _slack(node: ast.AST) -> float | None:
    for keyword in (each for each in ast.walk(node) if isinstance(each, ast.keyword)):
        if keyword.arg in _TOLERANCES and (number := _number(keyword.value)) is not None:
            return _TOLERANCES[keyword.arg] * number
    match node:
        case ast.Compare(_, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as op], [bound]):
            is_upper = isinstance(op, ast.Lt | ast.LtE)
        case ast.Call(args=[_, bound]) if _name(node).startswith(("assertLess", "assertGreater")):
            is_upper = _name(node).startswith("assertLess")
        case _:
            return None
    number = _number(bound)
    return number if number is None or is_upper else -number


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(int() | float() as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
            return -value
    return None


def _fails_the_test(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call() as call):
            return _name(call) == "fail"
        case ast.Assert(ast.Constant(value)):
            return not value
    return isinstance(statement, ast.Raise) and "AssertionError" in ast.unparse(statement)


def _swallows_failures(handler: ast.ExceptHandler) -> bool:
    catches = handler.type is None or _SWALLOWS.search(ast.unparse(handler.type))
    return bool(catches) and not (
        isinstance(handler.body[-1], ast.Raise) or _fails_the_test(handler.body[-1])
    )


def _name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))
