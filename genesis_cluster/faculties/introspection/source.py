"""Reads the import statements of one Python file, without running it."""

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from genesis_cluster.base.parsing import parse_python

MAX_BYTES = 8 << 20
_GENERATED = re.compile(rb"(?i)#.*(do not (edit|modify)|@generated|auto-?generated|generated (by|from))")
_DOTTED_NAME = re.compile(rb"""["'](\w+(?:\.\w+)+)["':]""")
_UNPARSABLE = (SyntaxError, ValueError, LookupError, RecursionError, MemoryError)


class When(IntEnum):
    """When an import runs, from the most binding to the least."""

    IMPORT_TIME = 0
    FUNCTION = 1
    MAIN = 2
    TYPE_CHECKING = 3


@dataclass(frozen=True)
class Statement:
    module: str
    """As written, with the dots of a relative import."""
    name: str
    """What `from` takes; empty for a plain `import`."""
    line: int
    when: When
    guarded: bool
    """Under an `if`, `try` or `with`, so that the file may well work without it."""


@dataclass(frozen=True)
class Source:
    statements: tuple[Statement, ...] = ()
    mentions: frozenset[str] = frozenset()
    """Dotted names in its strings, by which plugins and child processes are loaded."""
    classes: frozenset[str] = frozenset()
    lines: int = 0
    generated: bool = False
    runnable: bool = False
    """It tests `__name__` against "__main__"."""
    has_code: bool = True
    problem: str = ""


def read_source(path: Path) -> Source:
    try:
        if path.stat().st_size > MAX_BYTES:
            return Source(problem=f"larger than {MAX_BYTES >> 20} MB")
        content = path.read_bytes()
    except OSError as error:
        return Source(problem=str(error.strerror))
    problem = ""
    try:
        tree = _parse(content)
    except _UNPARSABLE as error:
        tree, problem = _outline(content), _explain(error)
    return Source(
        statements=tuple(_statements(tree, by_call=b"import_module" in content or b"__import__" in content)),
        mentions=frozenset(map(bytes.decode, _DOTTED_NAME.findall(content))),
        classes=frozenset(node.name for node in tree.body if isinstance(node, ast.ClassDef)),
        lines=len(content.splitlines()),
        generated=bool(_GENERATED.search(content, 0, 600)),
        runnable=any(isinstance(node, ast.If) and _condition(node.test) == When.MAIN for node in tree.body),
        has_code=bool(problem) or len(tree.body) > (ast.get_docstring(tree) is not None),
        problem=problem,
    )


def _parse(content: bytes | str) -> ast.Module:
    # Given bytes, the parser itself honours a BOM and a coding line. Its warnings are not our user's concern.
    with warnings.catch_warnings(action="ignore"):
        return parse_python(content)


def _explain(error: Exception) -> str:
    if isinstance(error, SyntaxError):
        return f"line {error.lineno}: {error.msg}" if error.lineno else error.msg
    return "nested too deeply" if isinstance(error, RecursionError | MemoryError) else str(error)


def _statements(tree: ast.Module, *, by_call: bool) -> Iterator[Statement]:
    # Expressions are most of a tree, and matter only in a file that imports by a call.
    wanted = ast.AST if by_call else (ast.stmt, ast.excepthandler, ast.match_case)
    pending: list[tuple[ast.AST, When, bool]] = [(tree, When.IMPORT_TIME, False)]
    while pending:
        node, when, guarded = pending.pop()
        match node:
            case ast.Import():
                yield from (Statement(each.name, "", node.lineno, when, guarded) for each in node.names)
            case ast.ImportFrom():
                module = "." * node.level + (node.module or "")
                yield from (Statement(module, each.name, node.lineno, when, guarded) for each in node.names)
            case ast.Call(args=[ast.Constant(str(module)), *_]) if module.strip("."):
                if _last_name(node.func) in ("import_module", "__import__"):
                    yield Statement(module, "", node.lineno, when, guarded)
            case ast.If(ast.UnaryOp(ast.Not(), test), otherwise, body) | ast.If(test, body, otherwise):
                pending += [(child, max(when, _condition(test)), True) for child in body]
                pending += [(child, when, True) for child in otherwise]
                continue
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                when = max(when, When.FUNCTION)
            case ast.Try() | ast.TryStar() | ast.With() | ast.Match():
                guarded = True
        pending += [(each, when, guarded) for each in ast.iter_child_nodes(node) if isinstance(each, wanted)]


def _condition(test: ast.expr) -> When:
    match test:
        case ast.BoolOp(ast.And(), values):
            return max(map(_condition, values))
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]) | ast.Compare(
            ast.Constant("__main__"), [ast.Eq()], [ast.Name("__name__")]
        ):
            return When.MAIN
    return When.TYPE_CHECKING if _last_name(test) == "TYPE_CHECKING" else When.IMPORT_TIME


def _last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _outline(content: bytes) -> ast.Module:
    """The imports and blocks of a file that does not parse. It may only be written for a newer Python."""
    tree = ast.Module([], [])
    blocks = [(-1, tree.body)]
    for tokens in _logical_lines(content):
        line, column = tokens[0].start
        while blocks[-1][0] >= column:
            blocks.pop()
        text = " ".join(token.string for token in tokens)
        opens = tokens[-1].string == ":"
        if text.startswith(("def ", "async def ")):
            text = "def _():"
        elif opens and not text.startswith("if "):
            text = "with _:"
        elif not opens and not text.startswith(("import ", "from ")):
            continue
        with suppress(*_UNPARSABLE):
            node = _parse(f"{text} pass" if text.endswith(":") else text).body[0]
            blocks[-1][1].append(ast.increment_lineno(node, line - 1))
            if isinstance(node, ast.FunctionDef | ast.If | ast.With):
                blocks.append((column, node.body))
    return tree


def _logical_lines(content: bytes) -> Iterator[list[tokenize.TokenInfo]]:
    """As many as can be read."""
    line: list[tokenize.TokenInfo] = []
    with suppress(tokenize.TokenError, *_UNPARSABLE):
        text = io.StringIO(content.decode("utf-8-sig", "replace"), newline=None)
        for token in tokenize.generate_tokens(text.readline):
            if token.type == tokenize.NEWLINE and line:
                yield line
                line = []
            elif token.type != tokenize.COMMENT and token.string.strip():
                line.append(token)
