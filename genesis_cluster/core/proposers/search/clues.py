"""What the failing tests and their messages say about the fix."""

import ast
import re
from collections import defaultdict
from contextlib import suppress

from genesis_cluster.base.parsing import parse_literal
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.failures import failing_tests
from genesis_cluster.core.proposers.source import Function, Sources, parse, statements

Literal = str | int | float

_LITERAL = r"""('(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|(?<![\w.])-?\d+(?:\.\d+)?(?![\w.]))"""
_MISMATCH = re.compile(rf"{_LITERAL} [=!]= {_LITERAL}")
_UNMATCHED = re.compile(rf"(?:Regex|Expected regex): {_LITERAL}\s+(?:Input|Actual message): {_LITERAL}")
_UNKNOWN = re.compile(
    r"(?:NameError: name|local variable|has no attribute|cannot import name|keyword argument) '(\w+)'"
)
_MOST_TESTS = 8
_MOST_LITERALS = 40


class Clues:
    def __init__(self, problem: Problem, sources: Sources) -> None:
        self.frozen = frozenset(problem.acceptance.frozen_paths)
        """The paths of the tests, and others that may not be changed."""
        failing = failing_tests(problem)[:_MOST_TESTS]
        self.text = "\n".join(test.message for test in failing).strip() or problem.survey.output[-4000:]
        self.unknown_names = set(_UNKNOWN.findall(self.text))
        self.suggestions: list[str] = re.findall(r"Did you mean: '(\w+)'", self.text)
        self.crashed = bool(re.search(r"(?<!Assertion)Error\b", self.text))
        # Runners disagree on which side is the expected one, so both orders are kept.
        pairs = [
            _values(pair)
            for pair in (_MISMATCH.findall(self.text) + _UNMATCHED.findall(self.text))[:_MOST_TESTS]
        ]
        self.mismatches = [(a, b) for p in pairs if len(p) == 2 for a, b in (p, p[::-1])]
        literals = _values(re.findall(_LITERAL, self.text)[:_MOST_LITERALS])
        self.calls: dict[str, list[ast.Call]] = defaultdict(list)
        """The failing tests' calls, by the name called."""
        for test in failing:
            source = sources.get(test.path)
            ran = {*(frame.line for frame in test.traceback if frame.path == test.path)}
            ran.update(test.coverage[test.path].numbers if test.path in test.coverage else ())
            for function in statements(source.tree) if source else ():
                if isinstance(function, Function) and any(s.lineno in ran for s in statements(function)):
                    for node in ast.walk(function):
                        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                            self.calls[node.func.id].append(node)
                        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                            literals.append(node.value)
        self.literals = list(dict.fromkeys(literals))[:_MOST_LITERALS]


def _values(texts: list[str]) -> list[Literal]:
    values = []
    for text in texts:
        # A quoted stretch of a message need not be a valid literal.
        if source := parse("message", text.encode(errors="replace")):
            with suppress(ValueError):
                values.append(parse_literal(source.text))
    return values
