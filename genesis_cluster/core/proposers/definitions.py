"""Finds where a name is defined, following the repository's own imports without running them."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from genesis_cluster.core.proposers.source import Function, Sources, blocks, own_nodes, statements

Definition = tuple[str, ast.stmt]


@dataclass
class _Module:
    defined: dict[str, list[ast.stmt]] = field(default_factory=lambda: defaultdict(list))
    """What the module's and its classes' bodies bind or fill, directly or by calling a function."""
    borrowed: dict[str, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))
    """For a name from `from m import x`, or for "*": the path of m, and x."""
    imported: list[str] = field(default_factory=list)


class Definitions:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._modules: dict[str, _Module] = {}
        self._paths: dict[str, str] = {}
        # Any folder may be on sys.path, so each suffix of a path names it; the shallowest file wins.
        for path in sorted(sources.paths, key=lambda path: path.count("/")):
            parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
            for start in range(len(parts)):
                self._paths.setdefault(".".join(parts[start:]), path)

    def imported_by(self, path: str) -> list[str]:
        return self._module(path).imported

    def read_by(self, path: str, statement: ast.stmt) -> Iterator[Definition]:
        """What the statement's names may refer to. An attribute is looked for in imported modules too."""
        nodes = list(own_nodes(statement))
        hints = (getattr(node, "annotation", None) or getattr(node, "returns", None) for node in nodes)
        annotations = {inner for hint in hints if hint for inner in ast.walk(hint)}
        for node in (node for node in nodes if node not in annotations):
            if isinstance(node, ast.Name):
                yield from self._find(path, node.id, set())
            elif isinstance(node, ast.Attribute):
                seen: set[tuple[str, str]] = set()
                for module in (path, *self.imported_by(path)):
                    yield from self._find(module, node.attr, seen)

    def _find(self, path: str, name: str, seen: set[tuple[str, str]]) -> Iterator[Definition]:
        if (path, name) in seen:
            return
        seen.add((path, name))
        module = self._module(path)
        yield from ((path, statement) for statement in module.defined.get(name, ()))
        for origin, original in module.borrowed.get(name, ()):
            yield from self._find(origin, original, seen)
        for origin, _ in module.borrowed.get("*", ()):
            yield from self._find(origin, name, seen)

    def _module(self, path: str) -> _Module:
        if path not in self._modules:
            module = self._modules[path] = _Module()
            if source := self._sources.get(path):
                fillers = {s.name: _filled_by(s) for s in source.tree.body if isinstance(s, Function)}
                for statement in _outside_functions(source.tree):
                    used = [node.id for node in own_nodes(statement) if isinstance(node, ast.Name)]
                    filled = [name for function in used for name in fillers.get(function, ())]
                    for name in dict.fromkeys(bound_by(statement) + filled):
                        module.defined[name].append(statement)
                for statement in statements(source.tree):
                    self._add_import(path, module, statement)
                module.imported = list(dict.fromkeys(module.imported))
        return self._modules[path]

    def _add_import(self, path: str, module: _Module, statement: ast.stmt) -> None:
        names = []
        if isinstance(statement, ast.Import):
            names = [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            package = path.split("/")[: -statement.level] if statement.level else []
            base = ".".join(filter(None, [*package, statement.module]))
            names = [base, *(f"{base}.{alias.name}".lstrip(".") for alias in statement.names)]
            if origin := self._paths.get(base):
                for alias in statement.names:
                    module.borrowed[alias.asname or alias.name].append((origin, alias.name))
        module.imported += [self._paths[name] for name in names if name in self._paths]


def _outside_functions(node: ast.AST) -> Iterator[ast.stmt]:
    for block in blocks(node):
        for statement in block:
            yield statement
            if not isinstance(statement, Function):
                yield from _outside_functions(statement)


def _filled_by(function: Function) -> list[str]:
    """The module's names that a function assigns or adds to."""
    nodes = list(ast.walk(function))
    local = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    local |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    local -= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    return [name for s in statements(function) for name in bound_by(s) if name not in local]


def bound_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return [statement.name]
        case ast.Assign(targets=targets):
            written = targets
        case ast.AnnAssign(target=target) | ast.AugAssign(target=target) | ast.For(target=target):
            written = [target]
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=receiver))):
            written = [receiver]
        case _:
            return []
    return [node.id for target in written for node in ast.walk(target) if isinstance(node, ast.Name)]
