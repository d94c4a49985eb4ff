"""What a file, and the files near it, already do: ingredients for edits that imitate sibling code."""

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from genesis_cluster.core.proposers.search.kinds import called
from genesis_cluster.core.proposers.source import Function, Source, Sources, last_line, statements
from genesis_cluster.core.proposers.words import words_in

_MOST_LINES = 15_000
_MOST_FILES = 40
_LONGEST = 100
_TESTS = re.compile(r"(^|/)(tests?/|testing/|test_|conftest\.py)|_test\.py$")
TOKEN = re.compile(r"\w+|[<>=!]=|[^\w\s]")


class Wrapping(NamedTuple):
    """`outer` is `inner` with something around it or after it."""

    outer: ast.expr
    inner: ast.expr


class Idioms:
    """One file's. Each index is built when first asked for."""

    def __init__(self, source: Source) -> None:
        self.source = source

    @cached_property
    def statements(self) -> list[ast.stmt]:
        return list(statements(self.source.tree))

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.source.tree))

    @cached_property
    def global_names(self) -> dict[str, ast.stmt]:
        """What the top level defines or imports, in any branch."""
        found: dict[str, ast.stmt] = {}
        pending: list[ast.AST] = list(self.source.tree.body)
        while pending:
            match node := pending.pop():
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    found[node.name] = node
                case ast.Import() | ast.ImportFrom():
                    found |= {(alias.asname or alias.name).partition(".")[0]: node for alias in node.names}
                case ast.Assign(targets=[ast.Name(id=name), *_]) | ast.AnnAssign(target=ast.Name(id=name)):
                    found[name] = node
                case ast.If() | ast.Try() | ast.ExceptHandler() if not _is_for_checkers(node):
                    pending += ast.iter_child_nodes(node)
        return found

    def is_global(self, name: str) -> bool:
        return name in self.global_names or hasattr(builtins, name)

    @cached_property
    def definitions(self) -> dict[str, list[Function]]:
        """By the name that a call would use, which for a constructor is its class's."""
        found = defaultdict(list)
        for node in self.statements:
            if isinstance(node, Function):
                found[node.name].append(node)
            elif isinstance(node, ast.ClassDef):
                found[node.name] += [s for s in node.body if isinstance(s, Function) and s.name == "__init__"]
        return dict(found)

    @cached_property
    def calls(self) -> dict[str, list[ast.Call]]:
        found = defaultdict(list)
        for node in self.nodes:
            if isinstance(node, ast.Call):
                found[called(node)].append(node)
        return dict(found)

    @cached_property
    def attributes(self) -> dict[str, list[ast.Attribute]]:
        """By the last name of what they are attributes of."""
        found = defaultdict(list)
        for node in self.nodes:
            if isinstance(node, ast.Attribute):
                found[last_name(node.value)].append(node)
        return dict(found)

    @cached_property
    def wrappings(self) -> dict[str, list[Wrapping]]:
        """By the last name of what is wrapped."""
        ignored = {node.value for node in self.statements if isinstance(node, ast.Expr)}
        ignored |= {call.func for calls in self.calls.values() for call in calls}
        found = defaultdict(list)
        for node in self.nodes:
            if isinstance(node, ast.expr) and node not in ignored:
                for inner in _wrapped_by(node):
                    if self.is_short(node):
                        found[last_name(inner)].append(Wrapping(node, inner))
        return dict(found)

    @cached_property
    def conversions(self) -> dict[str, list[ast.Call]]:
        """The calls that turn one value into another with a function that the file defines or imports."""
        found = defaultdict(list)
        for wrappings in self.wrappings.values():
            for outer, _ in wrappings:
                match outer:
                    case ast.Call(func=ast.Name(id=name), args=[_], keywords=[]) if name in self.global_names:
                        if name.islower() and not name.lstrip("_").startswith(("is", "has")):
                            found[name].append(outer)
        return dict(found)

    @cached_property
    def conditions(self) -> list[ast.expr]:
        tests = (node.test for node in self.nodes if isinstance(node, ast.If | ast.While | ast.IfExp))
        return [test for test in tests if self.is_short(test)]

    @cached_property
    def phrases(self) -> dict[str, list[tuple[ast.expr, frozenset[str]]]]:
        """Whole conditions and whole values, each with its tokens, by each name in it."""
        whole = (s.value for s in self.statements if isinstance(s, ast.Assign | ast.Return | ast.Expr))
        found = defaultdict(list)
        for node in (*self.conditions, *whole):
            if node and not isinstance(node, ast.Constant) and self.is_short(node):
                tokens = frozenset(TOKEN.findall(self.source.segment(node)))
                for name in filter(str.isidentifier, tokens):
                    found[name].append((node, tokens))
        return dict(found)

    @cached_property
    def by_heading(self) -> dict[str, list[ast.stmt]]:
        found = defaultdict(list)
        for node in self.statements:
            found[self.heading(node)].append(node)
        return dict(found)

    def heading(self, node: ast.stmt) -> str:
        """What a statement does, loosely: what it assigns or calls, or else its first line."""
        match node:
            case ast.Assign(targets=[ast.Attribute() as target, *_]):
                return f"{self.source.segment(target)} ="
            case ast.Expr(value=ast.Call(func=function)):
                return f"{self.source.segment(function)}("
        return self.source.lines[node.lineno - 1].strip()

    def is_short(self, node: ast.expr) -> bool:
        return node.lineno == last_line(node) and (node.end_col_offset or 0) - node.col_offset <= _LONGEST


def _is_for_checkers(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING"


def _wrapped_by(node: ast.expr) -> Iterator[ast.expr]:
    match node:
        case ast.Call(func=function, args=arguments):
            if isinstance(function, ast.Attribute) and all(isinstance(a, ast.Constant) for a in arguments):
                yield function.value
            elif 1 <= len(arguments) <= 2 and not isinstance(arguments[0], ast.Starred | ast.GeneratorExp):
                yield arguments[0]
        case ast.Attribute(value=inner, ctx=ast.Load()) | ast.BoolOp(op=ast.Or(), values=[inner, _]):
            yield inner
        case ast.Subscript(value=inner, ctx=ast.Load()) | ast.BinOp(left=inner):
            yield inner


def last_name(node: ast.AST) -> str:
    """`b` for `b`, `a.b`, `a.b()` and `a.b[0]`, the last two with their brackets."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Call(func=inner):
            return f"{last_name(inner)}()"
        case ast.Subscript(value=inner):
            return f"{last_name(inner)}[]"
    return ""


@lru_cache(maxsize=8192)
def words(name: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in words_in(name))


def overlap(a: frozenset[str], b: frozenset[str]) -> float:
    return len(a & b) / (len(a | b) or 1)


class Project:
    """Parses a bounded number of lines, nearest to the first file that asks."""

    def __init__(self) -> None:
        self._files: dict[str, Idioms] = {}
        self._near: list[Idioms] | None = None

    def of(self, source: Source) -> Idioms:
        if source.path not in self._files:
            self._files[source.path] = Idioms(source)
        return self._files[source.path]

    def around(self, source: Source, sources: Sources) -> list[Idioms]:
        """The file's own idioms, then those of other files that are not tests."""
        if self._near is None:
            self._near = [self.of(other) for other in _nearest(source, sources)]
        return [self.of(source), *(other for other in self._near if other.source is not source)]


def _nearest(source: Source, sources: Sources) -> Iterator[Source]:
    imported = {word for line in source.lines if "import " in line for word in TOKEN.findall(line)}
    folders = [source.path[: slash.end()] for slash in re.finditer("/", source.path)]

    def nearness(path: str) -> tuple[int, bool]:
        stem = path.rpartition("/")[2].removesuffix(".py")
        return sum(map(path.startswith, folders)), stem in imported

    paths = sorted((path for path in sources.paths if not _TESTS.search(path)), key=nearness, reverse=True)
    lines = 0
    for other in filter(None, map(sources.get, paths[:_MOST_FILES])):
        yield other
        if (lines := lines + len(other.lines)) > _MOST_LINES:
            return


_PROJECTS: WeakKeyDictionary[Sources, Project] = WeakKeyDictionary()


def project_of(sources: Sources) -> Project:
    return _PROJECTS.setdefault(sources, Project())
