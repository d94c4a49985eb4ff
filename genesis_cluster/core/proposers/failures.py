"""What each failing test wanted and got, read from its message and its source."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from genesis_cluster.base.parsing import parse_literal
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.source import Function, Sources, last_line, own_nodes, parse, statements
from genesis_cluster.core.proposers.words import words_in
from genesis_cluster.internal.testing_pb2 import TestResult

_MOST_FAILURES = 6
_NOT_RAISED = re.compile(r"DID NOT RAISE \(?(?:<class ')?(?:[\w.]+\.)?(\w+)|AssertionError: (\w+) not raised")
_COMPARED = re.compile(r"AssertionError: (?:assert |\w+ differ: )?(.+)")
_EXPECTING = ("raises", "assertRaises", "assertRaisesRegex")
_FAILED_CHECKS = ("AssertionError", "Failed")


@dataclass(frozen=True)
class Failure:
    test: TestResult
    stops: Sequence[tuple[Function, int]]
    """The test's function and any helpers that it was in, each with the line where it stopped."""
    blames_all: bool = False
    """None of its calls is taken for harmless."""

    @cached_property
    def raised(self) -> str:
        """The class of the exception that ended the test, unless that was a check of its own."""
        name = self.test.message.partition(":")[0]
        in_the_test = not self.test.traceback or self.test.traceback[-1].path == self.test.path
        return name if name.isidentifier() and not (name in _FAILED_CHECKS and in_the_test) else ""

    @cached_property
    def wanted(self) -> str:
        """The class of the exception that the test waited for in vain."""
        if found := _NOT_RAISED.search(self.test.message):
            return found[1] or found[2]
        match self._expectation:
            case ast.Call(args=[ast.Name(id=name) | ast.Attribute(attr=name), *_]) if self.raised:
                return name if name[0].isupper() else ""
        return ""

    @cached_property
    def wanted_message(self) -> str:
        """Words that the message of that exception must hold."""
        call = self._expectation
        given = [*(k.value for k in call.keywords if k.arg == "match"), *call.args[1:2]] if call else []
        for node in (node for pattern in given for node in ast.walk(pattern)):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                return re.sub(r"\\(\W)", r"\1", node.value.strip("^$").replace(".*", " ")).strip()
        return ""

    @cached_property
    def sides(self) -> tuple[object, ...]:
        """The two values that should have been equal, if the message has both, in either order."""
        found = _COMPARED.match(self.test.message)
        source = parse("message", found[1].encode(errors="replace")) if found else None
        match source.tree.body if source else None:
            case [ast.Expr(value=ast.Compare(left=left, ops=[_], comparators=[right]))]:
                with suppress(ValueError, TypeError):
                    return parse_literal(left), parse_literal(right)
        return ()

    @cached_property
    def text(self) -> str:
        """The test's name, code and message."""
        code = " ".join(ast.unparse(function) for function, _ in self.stops)
        return f"{self.test.id.partition('::')[2]} {code} {self.test.message}"

    @cached_property
    def words(self) -> frozenset[str]:
        return words_in(self.text)

    @cached_property
    def called(self) -> frozenset[str]:
        """The methods that the test calls by itself."""
        calls = (
            node for function, _ in self.stops for node in ast.walk(function) if isinstance(node, ast.Call)
        )
        return frozenset(call.func.attr for call in calls if isinstance(call.func, ast.Attribute))

    def follows_from(self, lines: Sequence[int]) -> bool:
        """Whether a call that the test made from these lines can have led to the failure."""
        return self.blames_all or self._harmless_lines.isdisjoint(lines)

    @cached_property
    def _harmless_lines(self) -> set[int]:
        return {line for stop in self.stops for line in _harmless_lines(*stop)}

    @cached_property
    def _expectation(self) -> ast.Call | None:
        around = [
            s
            for function, line in self.stops
            for s in statements(function)
            if s.lineno <= line <= last_line(s)
        ]
        return next((call for statement in reversed(around) for call in _expectations(statement)), None)


def failing_tests(problem: Problem) -> list[TestResult]:
    """The targets, as the survey saw them."""
    targets = set(problem.acceptance.targets)
    return [test for test in problem.survey.tests if test.id in targets]


def failures_of(problem: Problem, sources: Sources) -> list[Failure]:
    """One of each kind comes first, since a search has time to study only a few."""
    tests = failing_tests(problem)
    kinds: dict[object, TestResult] = {}
    for test in tests:
        kinds.setdefault((test.message.partition(":")[0], *((f.path, f.line) for f in test.traceback)), test)
    ordered = {test.id: test for test in (*kinds.values(), *tests)}
    return [_failure(test, sources) for test in list(ordered.values())[:_MOST_FAILURES]]


def _failure(test: TestResult, sources: Sources) -> Failure:
    source = sources.get(test.path)
    functions = [each for each in statements(source.tree) if isinstance(each, Function)] if source else []
    stops = []
    for frame in takewhile(lambda frame: frame.path == test.path, test.traceback):
        around = [function for function in functions if function.lineno <= frame.line <= last_line(function)]
        stops += [(function, frame.line) for function in around[-1:]]
    return Failure(test, stops)


def _harmless_lines(function: Function, stop: int) -> Iterator[int]:
    """Those of the checks that held, and of the statements that only they depend on."""
    earlier = [statement for statement in function.body if last_line(statement) < stop]
    needed = {name for statement in function.body[len(earlier) :][:1] for name in _names(statement)}
    checked = False
    # A definition's lines run when it is called.
    for statement in (each for each in reversed(earlier) if not _defines(each)):
        written = _names(statement, ast.Store) if isinstance(statement, ast.Assign) else set()
        checked |= is_check(statement)
        if is_check(statement) or (checked and not needed & (written or _names(statement))):
            yield from range(statement.lineno, last_line(statement) + 1)
        else:
            needed = needed - written | _names(statement, ast.Load)


def _defines(statement: ast.stmt) -> bool:
    return any(isinstance(node, Function | ast.ClassDef | ast.Lambda) for node in ast.walk(statement))


def _names(statement: ast.stmt, context: type[ast.expr_context] = ast.expr_context) -> set[str]:
    return {n.id for n in ast.walk(statement) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def _expectations(statement: ast.stmt) -> Iterator[ast.Call]:
    for node in own_nodes(statement):
        match node:
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in _EXPECTING:
                yield node


def is_check(statement: ast.stmt) -> bool:
    """An assertion, or a block that expects an exception. Nothing later depends on it."""
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name))):
            return name.startswith("assert")
        case ast.With(items=items):
            # What it caught may be looked at later.
            return any(_expectations(statement)) and not any(item.optional_vars for item in items)
    return isinstance(statement, ast.Assert)
