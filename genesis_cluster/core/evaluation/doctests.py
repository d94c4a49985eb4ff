"""The examples in a module's docstrings, which are tests that live in a source file."""

import ast
import doctest
from collections.abc import Iterator
from itertools import accumulate

Documented = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
Examples = list[tuple[str, str]]


def examples_by_owner(module: ast.Module) -> dict[str, Examples]:
    """By the dotted name of the function or class within the module; the module's own are under ""."""
    found = {name: _examples(ast.get_docstring(owner) or "") for name, owner in _owners(module)}
    return {name: examples for name, examples in found.items() if examples}


def with_examples_of(code: bytes, module: ast.Module, donor_code: bytes, donor: ast.Module) -> bytes:
    """The code, with the donor's docstring wherever both define an owner and their examples differ."""
    ours, theirs = examples_by_owner(module), examples_by_owner(donor)
    donors = dict(_owners(donor))
    edits = []
    for name, owner in _owners(module):
        if name not in donors or ours.get(name) == theirs.get(name) or not owner.body:
            continue
        text = donor_code[_span(donor_code, donors[name].body[0])] if name in theirs else b'""'
        first = owner.body[0]
        if ast.get_docstring(owner) is not None:
            edits.append((_span(code, first), text))
        else:
            line = min(node.lineno for node in (first, *getattr(first, "decorator_list", ())))
            start = _line_starts(code)[line - 1]
            if not (indent := code[start : start + first.col_offset]).strip():
                edits.append((slice(start, start), indent + text + b"\n"))
    for span, text in sorted(edits, key=lambda edit: -edit[0].start):
        code = code[: span.start] + text + code[span.stop :]
    return code


def _owners(owner: Documented, name: str = "") -> Iterator[tuple[str, Documented]]:
    yield name, owner
    if isinstance(owner, ast.Module | ast.ClassDef):
        for node in owner.body:
            if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
                yield from _owners(node, f"{name}.{node.name}".removeprefix("."))


def _examples(docstring: str) -> Examples:
    try:
        parsed = doctest.DocTestParser().get_examples(docstring)
    except ValueError:
        return [(docstring, "")]
    return [(example.source, example.want) for example in parsed]


def _line_starts(code: bytes) -> list[int]:
    # Columns are counted from after a byte order mark.
    mark = 3 if code.startswith(b"\xef\xbb\xbf") else 0
    return list(accumulate(map(len, code[mark:].splitlines(keepends=True)), initial=mark))


def _span(code: bytes, node: ast.stmt) -> slice:
    starts = _line_starts(code)
    end = starts[(node.end_lineno or node.lineno) - 1] + (node.end_col_offset or 0)
    return slice(starts[node.lineno - 1] + node.col_offset, end)
