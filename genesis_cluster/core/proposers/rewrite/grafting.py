"""Fitting a model's Python into the file that it was asked about."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from genesis_cluster.core.proposers.rewrite.regions import Region
from genesis_cluster.core.proposers.rewrite.replies import Unusable
from genesis_cluster.core.proposers.rewrite.syntax import (
    Import,
    Name,
    definitions,
    has_docstring,
    imported_names,
    indent_unit,
    lines_of,
    margin,
    moved,
    parse_lines,
    used_names,
)
from genesis_cluster.core.proposers.source import Function, first_line, last_line

_CODE_START = re.compile(r"\s*(def |async def |class |import |from \S+ import |@\w|[\w.]+(: .+)? = )")
_MOST_TRIMS = 20

_Splice = tuple[int, int, list[str]]
"""A slice of the file's lines, and what takes its place."""


@dataclass(frozen=True)
class Code:
    lines: list[str]
    body: list[ast.stmt]


def read_code(lines: list[str], *, bare: bool = False) -> Code:
    """Parse a block at any indentation. `bare` code has no fence, so prose may lie around it."""
    if bare:
        lines = lines[next((i for i, line in enumerate(lines) if _CODE_START.match(line)), 0) :]
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    # Nesting it, where dedenting would alter its strings.
    lines = ["if True:", *lines] if margin(first) else lines
    for _ in range(_MOST_TRIMS):
        tree = parse_lines(lines)
        if isinstance(tree, ast.Module):
            nest = tree.body[0] if margin(first) else None
            return Code(lines, [*nest.body, *tree.body[1:]] if isinstance(nest, ast.If) else tree.body)
        number = min(tree.lineno or 1, len(lines))
        if not bare or number < 2 or margin(lines[number - 1]):
            break
        lines = lines[: number - 1]
    raise Unusable(f"That is not valid Python: {getattr(tree, 'msg', '')}. Reply with one code block.")


def graft(region: Region, code: Code) -> Iterator[list[str]]:
    """The file's new lines under each reading of `code`, the most cautious first."""
    return _Graft(region, code).readings()


class _Graft:
    def __init__(self, region: Region, code: Code) -> None:
        self._region = region
        self._code = code
        self._file = read_code(region.document.lines)
        self._unit = indent_unit(self._file.lines, ast.Module(self._file.body, []))
        self._existing = dict(definitions(self._file.body))
        self._scope: Name = ()
        for name, node in definitions(self._file.body):
            if self._in_region(node):
                self._scope = name[:-1]
                # A property's getter and setter, or overloads, share a name.
                self._existing[name] = node
                break
        self._new = {self._qualify(name, node): node for name, node in self._offered()}

    def readings(self) -> Iterator[list[str]]:
        pairs = [
            (self._existing[name], node)
            for name, node in self._new.items()
            if name in self._existing and not isinstance(node, ast.ClassDef)
        ]
        own = [(old, new) for old, new in pairs if self._in_region(old)]
        target = self._region.node
        if isinstance(target, Function) and not own:
            # It is defined under an `if`, or the model left its class out.
            namesakes = [node for name, node in self._new.items() if name[-1] == target.name]
            own += [(target, node) for node in namesakes[:1]]
        if own:
            yield self._replace(own)
        if target and not isinstance(target, Function) and self._code.body and len(pairs) == len(own):
            base = margin(self._region.lines[0])
            lines = [line for node in self._code.body for line in self._moved(node, base)]
            yield self._spliced([(self._region.first - 1, self._region.last, lines)])
        # The fault may be in another definition, or the model may have made that one up. Tests can tell.
        if len(pairs) > len(own):
            yield self._replace(pairs)
        if self._is_whole_file():
            yield self._code.lines

    def _offered(self) -> list[tuple[Name, ast.stmt]]:
        """The reply's definitions. Where names clash, the one decorated like the suspect comes last."""

        def decorators(node: ast.stmt | None) -> list[str]:
            return list(map(ast.dump, getattr(node, "decorator_list", [])))

        offered = definitions(self._code.body)
        return sorted(offered, key=lambda item: decorators(item[1]) == decorators(self._region.node))

    def _is_whole_file(self) -> bool:
        body = self._code.body
        complete = self._existing.keys() <= self._new.keys() and len(body) >= len(self._file.body)
        # A lone function is no file: taking it for one would drop the comments around it.
        return complete and len(body) > bool(self._region.node) and body[0].col_offset == 0

    def _in_region(self, node: ast.stmt) -> bool:
        return self._region.first <= first_line(node) and last_line(node) <= self._region.last

    def _qualify(self, name: Name, node: ast.stmt) -> Name:
        """A method is often written without its class."""
        method = isinstance(node, Function) and any(arg.arg in ("self", "cls") for arg in node.args.args[:1])
        member = (*self._scope, *name)
        known = member in self._existing and (
            name not in self._existing or self._in_region(self._existing[member])
        )
        return member if len(name) == 1 and (method or known) else name

    def _replace(self, pairs: list[tuple[ast.stmt, ast.stmt]]) -> list[str]:
        splices = [self._swap(old, new) for old, new in pairs]
        needed = [new for _, new in pairs]
        additions = {name: node for name, node in self._new.items() if name not in self._existing}
        bound = {
            name for node in self._file.body if isinstance(node, Import) for name in imported_names(node)
        }
        while used := [name for name in additions if name[-1] in used_names(needed) - bound]:
            for name in used:
                node = additions.pop(name)
                if name[:-1] in ((), self._scope):
                    needed.append(node)
                    splices.append(self._insert(node, member=len(name) > 1))
        missing = used_names(needed) - bound - {name[0] for name in self._existing}
        imports = [n for n in self._code.body if isinstance(n, Import) and imported_names(n) & missing]
        return self._spliced([*self._import(imports, missing), *splices])

    def _swap(self, old: ast.stmt, new: ast.stmt) -> _Splice:
        lines = self._moved(new, margin(self._file.lines[old.lineno - 1]))
        start = first_line(old)
        if isinstance(old, Function) and isinstance(new, Function):
            if has_docstring(old) and old.body[0].lineno > old.lineno and new.body[0].lineno > new.lineno:
                lines = self._keep_docstring(old, new, lines)
            start = start if new.decorator_list else old.lineno
        return start - 1, last_line(old), lines

    def _keep_docstring(self, old: Function, new: Function, lines: list[str]) -> list[str]:
        """The docstring states the intent, so a repair neither drops nor rewords it."""
        at = first_line(new.body[0]) - first_line(new)
        stop = last_line(new.body[0]) - first_line(new) + 1 if has_docstring(new) else at
        while not has_docstring(new) and lines[at - 1].lstrip()[:1] in ("", "#"):
            at = stop = at - 1
        return lines[:at] + lines_of(self._file.lines, old.body[0]) + lines[stop:]

    def _insert(self, node: ast.stmt, *, member: bool) -> _Splice:
        region = self._region
        if member:
            return region.last, region.last, ["", *self._moved(node, margin(region.lines[0]))]
        holder = next((top for top in self._file.body if last_line(top) >= region.first), self._file.body[-1])
        at = first_line(holder) - 1
        return at, at, [*self._moved(node, ""), "", ""]

    def _import(self, imports: list[Import], missing: set[str]) -> list[_Splice]:
        lines = []
        for node in imports:
            names = [a for a in node.names if (a.asname or a.name.partition(".")[0]) in missing]
            kept = (
                ast.Import(names)
                if isinstance(node, ast.Import)
                else ast.ImportFrom(node.module, names, node.level)
            )
            lines.append(ast.unparse(kept))
        if not lines:
            return []
        body = self._file.body
        opening = next(
            (i for i, node in enumerate(body) if not isinstance(node, Import | ast.Expr)), len(body)
        )
        above = [node for node in body[:opening] if isinstance(node, Import)] or body[: min(opening, 1)]
        at = last_line(above[-1]) if above else first_line(body[0]) - 1
        return [(at, at, lines if above else [*lines, "", ""])]

    def _moved(self, node: ast.stmt, base: str) -> list[str]:
        return moved(self._code.lines, node, base, self._unit)

    def _spliced(self, splices: list[_Splice]) -> list[str]:
        lines = list(self._file.lines)
        for start, stop, new in sorted(splices, key=lambda splice: splice[:2])[::-1]:
            lines[start:stop] = new
        return lines
