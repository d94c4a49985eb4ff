"""How a file can name a class."""

import ast
import re
from typing import NamedTuple

from genesis_cluster.core.proposers.search.families.names import imports_for
from genesis_cluster.core.proposers.search.site import Site
from genesis_cluster.core.proposers.source import first_line, is_docstring, last_line
from genesis_cluster.internal.search_pb2 import Edit


class Spelling(NamedTuple):
    text: str
    imports: tuple[Edit, ...] = ()


def spelling(site: Site, name: str, *, may_import: bool = False) -> Spelling | None:
    if site.idioms.is_global(name):
        # The name of a module, such as `datetime`, may also be that of a class in it.
        inner = f"{name}.{name}"
        return Spelling(inner if inner in site.source.text else name)
    for found in re.finditer(rf"\b(\w+)(?:\.\w+)*\.{name}\b", site.source.text):
        if found[1] in site.idioms.global_names:
            return Spelling(found[0])
    line = next(imports_for(site, name), None) if may_import else None
    return Spelling(name, (_import(site, line),)) if line else None


def _import(site: Site, line: str) -> Edit:
    body = site.source.tree.body
    code = next(s for s in body if not is_docstring(s) and not isinstance(s, ast.Import | ast.ImportFrom))
    preamble = body[: body.index(code)]
    at = site.source.offset(last_line(preamble[-1]) + 1 if preamble else first_line(code))
    return site.source.edit(at, at, f"{line}\n" + "\n\n" * (not preamble))
