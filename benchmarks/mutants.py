"""One-line faults from the classic operators of mutation testing. It shares no code with the edit search."""

import ast
import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from random import Random

RELATIONAL = [(ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq), (ast.Is, ast.IsNot), (ast.In, ast.NotIn)]
ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod)

Node = ast.expr | ast.stmt
Mutations = Iterator[tuple[Node, ast.AST]]


@dataclass(frozen=True)
class Fault:
    operator: str
    path: str
    line: int
    text: str
    """The whole of the faulty line."""

    def put_into(self, source: bytes) -> bytes:
        lines = source.splitlines(keepends=True)
        lines[self.line - 1] = self.text.encode()
        return b"".join(lines)


def relational_operator(node: ast.AST) -> Mutations:
    if isinstance(node, ast.Compare):
        group = next(group for group in RELATIONAL if isinstance(node.ops[0], group))
        yield from ((node, _with(node, ops=[other(), *node.ops[1:]])) for other in group)


def arithmetic_operator(node: ast.AST) -> Mutations:
    if isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ARITHMETIC):
        yield from ((node, _with(node, op=other())) for other in ARITHMETIC)


def logical_connector(node: ast.AST) -> Mutations:
    if isinstance(node, ast.BoolOp):
        yield from ((node, _with(node, op=other())) for other in (ast.And, ast.Or))


def negated_condition(node: ast.AST) -> Mutations:
    if isinstance(node, ast.If | ast.While | ast.IfExp):
        match node.test:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                yield node.test, operand
            case _:
                yield node.test, ast.UnaryOp(ast.Not(), node.test)


def constant(node: ast.AST) -> Mutations:
    match node:
        case ast.Constant(value=bool(value)):
            yield node, ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield from ((node, ast.Constant(other)) for other in (value + 1, value - 1, 0))


def variable(node: ast.AST) -> Mutations:
    if isinstance(node, ast.FunctionDef):
        names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
        local = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        local |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
        for name in names:
            if isinstance(name.ctx, ast.Load) and name.id in local:
                yield from ((name, ast.Name(other)) for other in sorted(local))


def deleted_statement(node: ast.AST) -> Mutations:
    is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    if isinstance(node, ast.stmt) and (is_call or isinstance(node, ast.Assign | ast.AugAssign | ast.Return)):
        yield node, ast.Pass()


OPERATORS = [
    relational_operator,
    arithmetic_operator,
    logical_connector,
    negated_condition,
    constant,
    variable,
    deleted_statement,
]


def draw_faults(sources: Mapping[str, bytes], random: Random) -> Iterator[Fault]:
    """Without end: an operator, then one of its places, then one of its replacements, each uniformly."""
    places: dict[str, dict[tuple[str, Node], list[ast.AST]]] = {}
    for path, source in sorted(sources.items()):
        for node in ast.walk(ast.parse(source)):
            for operator in OPERATORS:
                for old, new in operator(node):
                    if old.lineno == old.end_lineno and ast.unparse(old) != ast.unparse(new):
                        places.setdefault(operator.__name__, {}).setdefault((path, old), []).append(new)
    while True:
        name = random.choice(sorted(places))
        (path, old), replacements = random.choice(list(places[name].items()))
        new = random.choice(replacements)
        line = sources[path].splitlines(keepends=True)[old.lineno - 1]
        text = line[: old.col_offset].decode() + ast.unparse(new) + line[old.end_col_offset :].decode()
        fault = Fault(name, path, old.lineno, text)
        if _parses(fault.put_into(sources[path])):
            yield fault


def _with(node: ast.AST, **fields: object) -> ast.AST:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _parses(source: bytes) -> bool:
    try:
        ast.parse(source)
    except SyntaxError:
        return False
    return True
