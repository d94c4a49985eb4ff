"""The dependencies in package.json."""

import json
import re
from collections.abc import Iterator

from genesis_cluster.core.evaluation.manifests.declared import Declared, Role, table
from genesis_cluster.core.evaluation.manifests.ranges import npm_range

_SECTIONS = {
    "dependencies": Role.RUN_TIME,
    "devDependencies": Role.OTHER,
    "optionalDependencies": Role.OTHER,
    "peerDependencies": Role.OTHER,
    "overrides": Role.CONSTRAINT,
    "resolutions": Role.CONSTRAINT,
}
_WORKSPACE = re.compile(r"^workspace:([~^]$)?")


def read_package_json(text: str) -> Iterator[Declared]:
    document = json.loads(text)
    for section, role in _SECTIONS.items():
        for name, versions in table(document, section).items():
            if isinstance(versions, str):
                admits = npm_range(_WORKSPACE.sub("", versions))
                yield Declared(f"npm:{name}", f"{name}@{versions}", versions, role, admits)
