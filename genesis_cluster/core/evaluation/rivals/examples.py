"""Finds the examples in docstrings: doctests, and lines such as `f(1) == 2` or `f(1) -> 2`."""

import ast
import doctest
import math
import re
from collections.abc import Iterator
from contextlib import suppress

from genesis_cluster.base.parsing import parse_literal, parse_python
from genesis_cluster.core.sandbox.probe.value_repr import value_repr
from genesis_cluster.core.sandbox.replay import Answer, Case, Example

UNREADABLE = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)
ARROW = r"#?\s*(?:==?>|-+>|==?|[➞→⇒]|(?:should\s+)?returns?)"


def examples_of(path: str, function: ast.FunctionDef) -> Iterator[Example]:
    """Only those whose result is a literal: anything else may be prose."""
    text = ast.get_docstring(function) or ""
    setup = ""
    with suppress(ValueError):
        for example in doctest.DocTestParser().get_examples(text):
            if example.options.get(doctest.SKIP):
                break
            if not example.options and "..." not in example.want:
                yield from _example(path, setup, example.source, example.want)
            if not example.exc_msg:
                setup += example.source
    line = rf"(?<![\w.(\[])({re.escape(function.name)}\s*\(.*?\))\s*{ARROW}\s*(.+)"
    for call, result in re.findall(line, text):
        yield from _example(path, "", call, result.rstrip(" .,;"))


def unmet(case: Case, version: int) -> bool:
    """Whether the version fails an example that deserves belief.

    One that every version fails alike is wrong, or about something that no edit touches. One that gives
    another type than any version does is a formula or a slip of the pen.
    """
    if not case.expected or version not in case.answers or len(set(case.answers.values())) == 1:
        return False
    expected, given = _value(case.expected), _value(case.answers[version])
    if isinstance(expected, float) and isinstance(given, int | float):
        # Authors round.
        digits = len(case.expected.text.partition(".")[2])
        return not math.isclose(given, expected, abs_tol=10**-digits / 2)
    return given != expected and any(type(_value(other)) is type(expected) for other in case.answers.values())


def _value(answer: Answer) -> object:
    with suppress(*UNREADABLE):
        return parse_literal(answer.text)
    return answer


def _example(path: str, setup: str, call: str, result: str) -> Iterator[Example]:
    with suppress(*UNREADABLE):
        expression = parse_python(call.strip(), mode="eval").body
        # What `print` shows is not its value.
        if not call.startswith("print"):
            expected = Answer("gives", value_repr(parse_literal(result.strip())))
            yield Example(path, setup, ast.unparse(expression), expected)
