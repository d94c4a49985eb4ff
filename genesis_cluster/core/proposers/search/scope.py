"""The ingredients that a function, or a module's top level, offers to edits inside it."""

import ast
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from genesis_cluster.core.proposers.search.clues import Clues
from genesis_cluster.core.proposers.search.kinds import (
    NUMBER,
    TEXT,
    UNKNOWN,
    Kind,
    annotated,
    called,
    infer,
    item_of,
)
from genesis_cluster.core.proposers.source import Function, Source, Sources, blocks, is_docstring, own_nodes

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_MOST_CONSTANTS = 30


class Module:
    def __init__(self, source: Source, sources: Sources, clues: Clues) -> None:
        self.source = source
        self.sources = sources
        self.clues = clues
        self.seen_kinds: Callable[[Function], Mapping[str, Kind]] = lambda _: {}
        """Those that a recording showed, by variable or attribute."""
        self.holders: dict[ast.stmt, tuple[ast.AST, list[ast.stmt], Scope]] = {}
        """For each statement: the node and the block that hold it, and its scope."""
        self.top = Scope(self, None, None)
        self._index(source.tree, self.top)

    def _index(self, holder: ast.AST, scope: "Scope") -> None:
        for block in blocks(holder):
            for statement in block:
                self.holders[statement] = (holder, block, scope)
                if not is_docstring(statement):
                    scope.statements.append(statement)
                self._index(
                    statement, Scope(self, statement, scope) if isinstance(statement, Function) else scope
                )

    @cached_property
    def functions(self) -> dict[str, Function]:
        return {s.name: s for s in self.holders if isinstance(s, Function)}

    @cached_property
    def attributes(self) -> dict[str, dict[str, bool]]:
        """For each plain receiver, the attributes that this file uses on it, and whether it calls them."""
        found: dict[str, dict[str, bool]] = defaultdict(dict)
        for node in ast.walk(self.source.tree):
            match node:
                case ast.Call(func=ast.Attribute(value=ast.Name(id=receiver), attr=name)):
                    found[receiver][name] = True
                case ast.Attribute(value=ast.Name(id=receiver), attr=name):
                    found[receiver].setdefault(name, False)
        return found


class Scope:
    def __init__(self, module: Module, function: Function | None, outer: "Scope | None") -> None:
        self.module = module
        self.function = function
        self.outer = outer
        self.statements: list[ast.stmt] = []

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return [node for s in self.statements if not isinstance(s, Function) for node in own_nodes(s)]

    @cached_property
    def parameters(self) -> list[ast.arg]:
        if not self.function:
            return []
        return [*self.function.args.posonlyargs, *self.function.args.args, *self.function.args.kwonlyargs]

    @cached_property
    def reads(self) -> Counter[str]:
        return Counter(n.id for n in self.nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))

    @cached_property
    def bound(self) -> set[str]:
        """Every local name, those of comprehensions and lambdas included."""
        stored = {n.id for n in self.nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        return stored | {node.arg for node in self.nodes if isinstance(node, ast.arg)}

    @cached_property
    def variables(self) -> dict[str, int]:
        """Each variable, and the line from which it has a value."""
        found = dict.fromkeys((p.arg for p in self.parameters if p.arg not in ("self", "cls")), 0)
        for statement in self.statements:
            match statement:
                case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target) | ast.For(target=target):
                    written = names_in(target, ast.Store)
                case ast.With(items=items):
                    written = [name for item in items for name in names_in(item, ast.Store)]
                case _:
                    written = []
            for name in written:
                found.setdefault(name, statement.lineno + 1)
        if self.outer and self.outer.function:
            return dict.fromkeys(self.outer.variables, 0) | found
        return found

    @cached_property
    def constants(self) -> list[ast.Constant]:
        """The first few distinct literals."""
        distinct = {node.value: node for node in self.nodes if isinstance(node, ast.Constant)}
        return list(distinct.values())[:_MOST_CONSTANTS]

    @cached_property
    def phrases(self) -> dict[str, tuple[ast.expr, Kind]]:
        """Short expressions that could be used again, by their text."""
        reusable = [node for node in self.nodes if isinstance(node, ast.Call | ast.Subscript | ast.BinOp)]
        found = {self.module.source.segment(node): (node, infer(node, self.kinds)) for node in reusable}
        return {text: use for text, use in found.items() if len(text) <= 24 and use[1].name != "none"}

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        kinds = dict(self.module.seen_kinds(self.function)) if self.function else {}
        # The second round uses what the first learnt from later lines.
        for _ in range(2):
            for name, kind in self._evidence(kinds):
                known = kinds.get(name)
                if kind.name and (not known or (known.name == kind.name and not known.item)):
                    kinds[name] = kind
        return (self.outer.kinds if self.outer and self.outer.function else {}) | kinds

    def _evidence(self, kinds: dict[str, Kind]) -> Iterator[tuple[str, Kind]]:
        yield from ((parameter.arg, annotated(parameter.annotation)) for parameter in self.parameters)
        for call in self.module.clues.calls.get(self.function.name, []) if self.function else ():
            yield from (
                (p.arg, infer(value, {})) for p, value in zip(self.parameters, call.args, strict=False)
            )
        for node in self.nodes:
            match node:
                case ast.Assign(targets=[target], value=value) | ast.AugAssign(target=target, value=value):
                    yield from _assigned(target, value, kinds)
                case ast.AnnAssign(target=ast.Name(id=name), annotation=annotation):
                    yield name, annotated(annotation)
                case ast.For(target=target, iter=values) | ast.comprehension(target=target, iter=values):
                    match target, values:
                        case ast.Name(id=name), _:
                            yield name, item_of(infer(values, kinds))
                        case ast.Tuple(elts=[ast.Name(id=index), ast.Name(id=name)]), ast.Call(args=[inner]):
                            if called(values) == "enumerate":
                                yield from ((index, NUMBER), (name, item_of(infer(inner, kinds))))
                case ast.Compare(left=ast.Name(id=name), ops=[op], comparators=[other]):
                    yield name, UNKNOWN if isinstance(op, ast.In | ast.NotIn) else infer(other, kinds)
                case ast.BinOp(
                    left=ast.Name(id=name), op=ast.Add() | ast.Sub() | ast.FloorDiv(), right=other
                ):
                    yield name, infer(other, kinds)
                case ast.Attribute(value=ast.Name(id=name), attr="split" | "strip" | "lower" | "startswith"):
                    yield name, TEXT
                case ast.Call(func=ast.Name(id="range"), args=bounds):
                    yield from ((bound.id, NUMBER) for bound in bounds if isinstance(bound, ast.Name))


def _assigned(target: ast.expr, value: ast.expr, kinds: dict[str, Kind]) -> Iterator[tuple[str, Kind]]:
    if isinstance(target, ast.Name):
        yield target.id, infer(value, kinds)
    elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        for pair in zip(target.elts, value.elts, strict=False):
            yield from _assigned(*pair, kinds)


def names_in(node: ast.AST, context: type[ast.expr_context] = ast.Load) -> list[str]:
    return [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)]
