"""Keeps a file's imports in step with the names that a rewrite brings in and takes out."""

import ast
import builtins
import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from genesis_cluster.core.proposers.source import Function, Source, is_docstring, last_line, statements
from genesis_cluster.internal.search_pb2 import Edit
from genesis_cluster.v1.dream_pb2 import NeededImport

Import = ast.Import | ast.ImportFrom


def name_of(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


@lru_cache(maxsize=16)
def imports_of(source: Source) -> dict[str, tuple[Import, ast.alias]]:
    found = (node for node in statements(source.tree) if isinstance(node, Import))
    return {name_of(alias): (node, alias) for node in found for alias in node.names}


def aliases_of(source: Source) -> dict[str, str]:
    """For each `from module import name as alias`, the alias by name."""
    found = imports_of(source).values()
    return {
        alias.name: alias.asname for node, alias in found if alias.asname and isinstance(node, ast.ImportFrom)
    }


def import_edits(
    source: Source, taken: Counter[str], brought: Counter[str], known: Sequence[NeededImport]
) -> list[Edit] | None:
    """`taken` and `brought` count the uses of each name. None if one cannot be supplied."""
    imported, recorded = imports_of(source), {each.name: each for each in known}
    uses = Counter(node.id for node in ast.walk(source.tree) if isinstance(node, ast.Name))
    replaced = [name for name in taken if name in imported and not brought[name]]
    revised = {imported[name][0]: list(imported[name][0].names) for name in replaced}
    origin = next((node for node in revised if isinstance(node, ast.ImportFrom)), None)
    lines = []
    for name in sorted(brought.keys() - taken.keys() - _defined(source) - imported.keys()):
        if origin and not (name in recorded and recorded[name].moved):
            revised[origin].append(ast.alias(name))
        elif name in recorded and ("/" in source.path or not recorded[name].statement.startswith("from .")):
            lines.append(recorded[name].statement)
        elif "*" not in imported:
            return None
    for name in replaced:
        # The old name may be gone from its module, and then even an unused import of it fails.
        if uses[name] == taken[name]:
            revised[imported[name][0]].remove(imported[name][1])
    edits = []
    for node, names in revised.items():
        if not names and lines and not node.col_offset:
            edits.append(source.edit(*source.span(node), "\n".join(lines)))
            lines = []
        elif names != node.names:
            edits.append(_revised(source, node, names))
    return edits + list(_added(source, lines))


def _defined(source: Source) -> set[str]:
    names = set(vars(builtins))
    for node in ast.walk(source.tree):
        if isinstance(node, Function | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
    return names


def _revised(source: Source, node: Import, names: list[ast.alias]) -> Edit:
    if not names:
        start, end = source.line_span(node)
        return source.edit(start, min(end + 1, len(source.text)), "")
    gone, new = [a for a in node.names if a not in names], [a for a in names if a not in node.names]
    added = ", ".join(alias.name for alias in new)
    if len(gone) == 1 and new:
        return source.edit(*source.span(gone[0]), added)
    if not gone:
        end = source.span(node.names[-1])[1]
        return source.edit(end, end, f", {added}")
    revised = copy.copy(node)
    revised.names = names
    return source.edit(*source.span(node), ast.unparse(revised))


def _added(source: Source, lines: list[str]) -> Iterator[Edit]:
    if not lines:
        return
    body = source.tree.body
    heading = next(
        (n for n, node in enumerate(body) if not isinstance(node, Import) and not is_docstring(node)), 0
    )
    text = "".join(f"{line}\n" for line in lines)
    if heading:
        at = source.offset(last_line(body[heading - 1]) + 1)
        yield source.edit(at, at, text if isinstance(body[heading - 1], Import) else f"\n{text}")
    else:
        at = source.line_span(body[0])[0]
        yield source.edit(at, at, text + "\n" * (2 if isinstance(body[0], Function | ast.ClassDef) else 1))
