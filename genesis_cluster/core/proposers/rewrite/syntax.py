"""Python as lines of text: what it defines, and moving it between indentations."""

import ast
import warnings
from collections.abc import Iterable, Iterator
from copy import deepcopy

from genesis_cluster.base.parsing import parse_python
from genesis_cluster.core.proposers.source import Function, first_line, last_line

Name = tuple[str, ...]
"""A definition's name, after those of the classes that hold it."""
Import = ast.Import | ast.ImportFrom


def parse_lines(lines: list[str]) -> ast.Module | SyntaxError:
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse_python("\n".join(lines) + "\n")
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError("it cannot be parsed")


def definitions(body: Iterable[ast.stmt], scope: Name = ()) -> Iterator[tuple[Name, ast.stmt]]:
    """Functions, classes and variables, at the top level and inside classes."""
    for node in body:
        match node:
            case ast.ClassDef(name):
                yield (*scope, name), node
                yield from definitions(node.body, (*scope, name))
            case (
                ast.FunctionDef(name)
                | ast.AsyncFunctionDef(name)
                | ast.Assign([ast.Name(name)])
                | ast.AnnAssign(ast.Name(name))
            ):
                yield (*scope, name), node


def imported_names(node: Import) -> set[str]:
    return {alias.asname or alias.name.partition(".")[0] for alias in node.names}


def used_names(nodes: Iterable[ast.AST]) -> set[str]:
    inside = [child for node in nodes for child in ast.walk(node)]
    names = {node.id for node in inside if isinstance(node, ast.Name)}
    return names | {node.attr for node in inside if isinstance(node, ast.Attribute)}


def has_docstring(node: ast.AST | None) -> bool:
    return isinstance(node, Function | ast.Module) and ast.get_docstring(node) is not None


def lines_of(lines: list[str], node: ast.stmt) -> list[str]:
    return lines[first_line(node) - 1 : last_line(node)]


def bare_signature(lines: list[str], function: Function) -> str:
    """On one line, and without types."""
    arguments = deepcopy(function.args)
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    opening = lines[function.lineno - 1].partition("def ")[0]
    return f"{opening}def {function.name}({ast.unparse(arguments)}):"


def margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def indent_unit(lines: list[str], node: ast.AST) -> str:
    """One level of the indentation inside `node`; empty if it has no indented block."""
    for holder in ast.walk(node):
        body = getattr(holder, "body", None)
        if isinstance(holder, ast.stmt) and isinstance(body, list) and body[0].lineno > holder.lineno:
            return margin(lines[body[0].lineno - 1]).removeprefix(margin(lines[holder.lineno - 1]))
    return ""


def moved(lines: list[str], node: ast.stmt, new_margin: str, new_unit: str) -> list[str]:
    """`node`'s lines at another indentation. The insides of strings are data, and stay as they are."""
    old_margin, old_unit = margin(lines[node.lineno - 1]), indent_unit(lines, node)
    docstrings = {child.value for child in ast.walk(node) if isinstance(child, ast.Expr)}
    literal = {
        number
        for child in ast.walk(node)
        if isinstance(child, ast.Constant | ast.JoinedStr) and child not in docstrings
        if lines[last_line(child) - 1].encode()[: child.end_col_offset].endswith((b'"""', b"'''"))
        for number in range(child.lineno + 1, last_line(child) + 1)
    }
    result = []
    for number, line in enumerate(lines_of(lines, node), first_line(node)):
        if number not in literal and line.strip() and line.startswith(old_margin):
            rest = line.removeprefix(old_margin)
            depth = margin(rest).replace(old_unit, new_unit) if old_unit and new_unit else margin(rest)
            line = new_margin + depth + rest.lstrip(" \t")
        result.append(line)
    return result
