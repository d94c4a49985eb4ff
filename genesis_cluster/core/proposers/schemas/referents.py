"""What a matched call or attribute refers to, as far as its file shows. Many things are called `send`."""

import ast
from typing import NamedTuple

from genesis_cluster.core.proposers.schemas.imports import imports_of
from genesis_cluster.core.proposers.search.site import Site


class Referent(NamedTuple):
    module: str = ""
    """The last part of the name of the module that it was imported from."""
    local: tuple[str, str] = ("", "")
    """Otherwise its file, and how it is spelt there."""


def referent_of(site: Site) -> Referent:
    named = site.node.func if isinstance(site.node, ast.Call) else site.node
    imported = {name: each for name, each in imports_of(site.source).items() if name not in site.scope.bound}
    match named:
        case ast.Name(id=name) if name in imported and isinstance(node := imported[name][0], ast.ImportFrom):
            return Referent((node.module or "").rpartition(".")[2])
        case ast.Attribute(value=ast.Name(id=name)) if name in imported:
            return Referent(imported[name][1].name.rpartition(".")[2])
        case ast.Attribute(value=ast.Attribute(attr=module) as path) if (
            ast.unparse(path).partition(".")[0] in imported
        ):
            return Referent(module)
    return Referent(local=(site.source.path, ast.unparse(named)))
