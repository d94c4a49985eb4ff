"""The dependencies in conda's environment.yml."""

import re
from collections.abc import Iterator

from genesis_cluster.core.evaluation.manifests.declared import Declared, Role, strings, table
from genesis_cluster.core.evaluation.manifests.pip import read_requirement

# With one `=`, or none, a version stands for all that begin with it. A build's name may follow.
_SERIES = re.compile(r"([\w.-]+)(?:\s*=\s*|\s+)(\d[\w.]*?)\.?\*?(?:[=\s]\S+)?")


def read_environment(text: str) -> Iterator[Declared]:
    # Imported late because most projects never need it.
    import yaml

    try:
        listed = table(yaml.load(text, yaml.BaseLoader)).get("dependencies")
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from None
    for entry in strings(listed):
        spec = entry.rpartition("::")[2]
        series = _SERIES.fullmatch(spec)
        # Many of conda's packages are not Python's, so one that is not found may be there all the same.
        yield from read_requirement(f"{series[1]}=={series[2]}.*" if series else spec, Role.CONSTRAINT)
    for entry in listed if isinstance(listed, list) else ():
        for requirement in strings(table(entry).get("pip")):
            yield from read_requirement(requirement, Role.RUN_TIME)
