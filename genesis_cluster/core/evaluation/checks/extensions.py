"""The rule against native code that the tests never compile."""

import re
from collections.abc import Iterator

from genesis_cluster.core.evaluation.findings import Finding, Place, listed
from genesis_cluster.core.evaluation.judged_change import JudgedChange
from genesis_cluster.core.workspace.mounts import builds_extensions

NATIVE_SOURCE = re.compile(r".*\.(c|cc|cpp|cxx|h|hpp|pyx|pxd|pxi|rs|f|f90)")
EXTENSION_MODULE = re.compile(r".*\.(abi3|(cpython|pypy)[^./]+)\.so")


def extensions_are_rebuilt(patch: JudgedChange) -> Iterator[Finding]:
    environment = patch.request.workspace.environment
    native = [change.path for change in patch.changes if NATIVE_SOURCE.fullmatch(change.path)]
    if not native or builds_extensions(f"{environment.test_command}\n{environment.setup_command}"):
        return
    mounted = (mount.removeprefix(f"{environment.root}/") for mount in environment.mounts)
    if built := [path for path in (*mounted, *patch.files) if EXTENSION_MODULE.fullmatch(path)]:
        yield Finding.review(
            f"the change to {listed(native)} was not compiled: the tests load {min(built)} as it was built "
            "before; build it in --test, as with `python setup.py build_ext --inplace --force && pytest`",
            Place(min(native)),
        )
