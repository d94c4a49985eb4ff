"""How a file can name a class."""

import re
from typing import NamedTuple

from genesis_cluster.core.proposers.search.families.names import imports_for
from genesis_cluster.core.proposers.search.families.writing import with_import
from genesis_cluster.core.proposers.search.site import Site
from genesis_cluster.internal.search_pb2 import Edit


class Spelling(NamedTuple):
    text: str
    imports: tuple[Edit, ...] = ()


def spelling(site: Site, name: str, *, may_import: bool = False) -> Spelling | None:
    if not name.isidentifier():
        return None
    if site.idioms.is_global(name):
        # The name of a module, such as `datetime`, may also be that of a class in it.
        inner = f"{name}.{name}"
        return Spelling(inner if inner in site.source.text else name)
    for found in re.finditer(rf"\b(\w+)(?:\.\w+)*\.{name}\b", site.source.text):
        if found[1] in site.idioms.global_names:
            return Spelling(found[0])
    line = next(imports_for(site, name), None) if may_import else None
    edit = site.edit(with_import(site, line)) if line else None
    return Spelling(name, (edit,)) if edit else None
