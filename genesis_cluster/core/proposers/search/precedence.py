"""How tightly expressions bind, so that edits carry the parentheses they need and no others."""

import ast
from enum import IntEnum, auto


class Level(IntEnum):
    STATEMENT = auto()
    TEST = auto()
    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARISON = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    BIT_AND = auto()
    SHIFT = auto()
    SUM = auto()
    PRODUCT = auto()
    SIGN = auto()
    POWER = auto()
    AWAIT = auto()
    ATOM = auto()


BINARY: dict[type[ast.operator], tuple[str, Level]] = {
    ast.Add: ("+", Level.SUM),
    ast.Sub: ("-", Level.SUM),
    ast.Mult: ("*", Level.PRODUCT),
    ast.Div: ("/", Level.PRODUCT),
    ast.FloorDiv: ("//", Level.PRODUCT),
    ast.Mod: ("%", Level.PRODUCT),
    ast.MatMult: ("@", Level.PRODUCT),
    ast.Pow: ("**", Level.POWER),
    ast.LShift: ("<<", Level.SHIFT),
    ast.RShift: (">>", Level.SHIFT),
    ast.BitAnd: ("&", Level.BIT_AND),
    ast.BitXor: ("^", Level.BIT_XOR),
    ast.BitOr: ("|", Level.BIT_OR),
}
LEVELS = dict(BINARY.values())


def level(node: ast.AST) -> int:
    match node:
        case ast.BinOp(op=op):
            return BINARY[type(op)][1]
        case ast.BoolOp(op=op):
            return Level.OR if isinstance(op, ast.Or) else Level.AND
        case ast.UnaryOp(op=op):
            return Level.NOT if isinstance(op, ast.Not) else Level.SIGN
        case ast.Compare():
            return Level.COMPARISON
        case ast.IfExp() | ast.Lambda():
            return Level.TEST
        case ast.Await():
            return Level.AWAIT
        case ast.NamedExpr() | ast.Yield() | ast.YieldFrom():
            return 0
        case ast.Tuple(elts=[first, *_]) if (first.lineno, first.col_offset) == (
            node.lineno,
            node.col_offset,
        ):
            return Level.STATEMENT
        case ast.Constant(value=int()):
            return Level.AWAIT  # `1.real` does not parse.
    return Level.ATOM


def sides(symbol: str) -> tuple[int, int]:
    """The levels that a binary operator asks of its left and right operands."""
    return (Level.AWAIT, Level.SIGN) if symbol == "**" else (LEVELS[symbol], LEVELS[symbol] + 1)


def required(parent: ast.AST, child: ast.AST) -> int:
    """The lowest level that can stand in `child`'s place without parentheses."""
    match parent:
        case ast.BinOp(op=op, right=right):
            return sides(BINARY[type(op)][0])[child is right]
        case ast.BoolOp() | ast.UnaryOp():
            return level(parent)
        case ast.Compare() | ast.Starred():
            return Level.BIT_OR
        case ast.Attribute() | ast.Await():
            return Level.ATOM
        case ast.Subscript(value=head) | ast.Call(func=head) if child is head:
            return Level.ATOM
        case ast.IfExp(orelse=last) if child is not last:
            return Level.OR
        case ast.comprehension() | ast.FormattedValue():
            return Level.OR
        case ast.Return() | ast.Assign() | ast.AugAssign() | ast.For() | ast.Expr() | ast.Subscript():
            return Level.STATEMENT
    return Level.TEST
