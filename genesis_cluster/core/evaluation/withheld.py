"""Whether a test fails for want of something that the sandbox withholds, and what would cure that."""

import fnmatch
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from genesis_cluster.core.evaluation.startup import MISSING_MODULE, is_ours, missing_modules_advice
from genesis_cluster.core.workspace.paths import ancestors, is_lent
from genesis_cluster.internal.testing_pb2 import Need, TestResult
from genesis_cluster.v1.workspace_pb2 import Environment

NO_NETWORK = "the sandbox has no network; leave the test out in the `test` setting"
NO_SERVICE = "the sandbox has a loopback of its own; add the server's command to the `services` setting"
NO_HISTORY = "it needs git's history, which the sandbox lacks; leave the test out in the `test` setting"
USE_BUBBLEWRAP = "install bubblewrap and allow user namespaces"
_BEYOND_LANDLOCK = {
    (Need.KIND_FILE, "/tmp"): "it names /tmp, which the Landlock sandbox denies; use $TMPDIR, or",
    (Need.KIND_FILE, "/dev/shm"): "it names /dev/shm, which the Landlock sandbox denies; use $TMPDIR, or",
    (Need.KIND_FILE, "/dev/ptmx"): "it needs a pseudo-terminal, which the Landlock sandbox denies;",
    (Need.KIND_SERVICE, "UDP"): "it needs a datagram socket (UDP), which the Landlock sandbox denies;",
}
# For runners that report only text, and for libraries that connect from C.
_SAYS_NETWORK = re.compile(
    r"\b(ENOTFOUND|EAI_AGAIN|ENETUNREACH)\b|Temporary failure in name resolution|[Nn]etwork is unreachable"
    r"|Could not resolve host|could not translate host name|UnknownHostException|no such host"
)
_SAYS_SERVICE = re.compile(r"\bECONNREFUSED\b|[Cc]onnection refused|Is the server running|Can't connect to")
_SAYS_PROGRAM = re.compile(
    r"([\w.+-]+): (?:command )?not found|spawn(?:Sync)? (\S+) ENOENT|\"(\S+)\": executable file not found"
    r"|Command '\[?'?([\w.+-]+).*exit status 127"
)
_PATH = re.compile(r"[\w.~@+-]*[/.][\w./~@+-]+")
# As pytest explains an assertion: `<function isdir at 0x>('data')`, `(PosixPath('.') / 'data').is_dir`.
_JOINED = re.compile(r"'\)+ / '")
_LOOKED_UP = re.compile(
    r"<function (?:l?exists|isfile|isdir|glob) at \w+>\('([^']+)'"
    r"|Path\('([^']+)'\)+\.(?:exists|is_file|is_dir|r?glob)\b"
)


@dataclass(frozen=True)
class Withheld:
    environment: Environment
    files: Collection[str]
    intent: str = ""
    """A missing module that is named here is the change's business."""

    def cure(self, result: TestResult) -> str:
        """What the test needs, and how to give it that. Empty if the sandbox is not to blame."""
        return self.proven_cure(result) or next(self._from_message(result.message), "")

    def proven_cure(self, result: TestResult) -> str:
        """Likewise, but not from the wording of a failure, which a test may have made up."""
        cures = (self._from_need(need) for need in result.needs)
        return next(filter(None, cures), "") or self._from_module(result)

    def missing_module(self, result: TestResult) -> str:
        """The third-party module that the test lacks, if any."""
        if not (names := MISSING_MODULE.findall(result.message)):
            return ""
        intended = re.search(rf"\b{re.escape(names[-1].partition('.')[0])}\b", self.intent)
        return "" if intended or is_ours(names[-1], self.files) else str(names[-1])

    def _from_module(self, result: TestResult) -> str:
        if not (module := self.missing_module(result)):
            return ""
        python = self.environment.interpreter or "its Python"
        return f"there is no module named {module!r} in {python}. {missing_modules_advice(self.environment)}"

    def _from_need(self, need: Need) -> str:
        if denied := _BEYOND_LANDLOCK.get((need.kind, need.name)):
            return f"{denied} {USE_BUBBLEWRAP}"
        match need.kind:
            case Need.KIND_NETWORK:
                return f"it needs {need.name or 'another machine'}, and {NO_NETWORK}"
            case Need.KIND_SERVICE:
                return f"nothing listens at {need.name or 'its address'}: {NO_SERVICE}"
            case Need.KIND_PROGRAM if need.name.removeprefix("./") not in self.files:
                return self._from_path(need.name) if "/" in need.name else _no_program(need.name)
            case Need.KIND_FILE if need.name == ".git":
                return NO_HISTORY
            case Need.KIND_FILE:
                return self._from_path(need.name)
            case Need.KIND_PACKAGE if need.name not in self.intent:
                return (
                    f"it needs the package {need.name}, which is not here; download the dependencies, "
                    "or add a folder outside the repository to the `mounts` setting"
                )
            case Need.KIND_VARIABLE if need.name in self.environment.withheld_variables:
                return f"it needs the variable {need.name}; add that to the `pass_variables` setting"
        return ""

    def _from_path(self, path: str) -> str:
        path = os.path.normpath(path).removeprefix(f"{self.environment.root}/")
        ignored = {each.rstrip("/") for each in self.environment.withheld_paths}
        if hidden := next((each for each in (path, *ancestors(path)) if each in ignored), ""):
            # A wrong name under an ignored folder is a fault like any other.
            visible_here = os.path.lexists(os.path.join(self.environment.root, hidden))
            if not visible_here or os.path.lexists(os.path.join(self.environment.root, path)):
                return f"it needs {path}, which git ignores; add {hidden} to the `mounts` setting"
        # A peer must not learn which files this machine has.
        elif os.path.isabs(path) and not is_lent(self.environment.root) and os.path.isfile(path):
            return f"it needs {path}, which is outside the repository; add it to the `mounts` setting"
        return ""

    def _from_message(self, message: str) -> Iterator[str]:
        if not message.startswith("AssertionError"):
            if _SAYS_NETWORK.search(message):
                yield f"it needs another machine, and {NO_NETWORK}"
            if _SAYS_SERVICE.search(message):
                yield f"it finds no service: {NO_SERVICE}"
            if program := _SAYS_PROGRAM.search(message):
                yield _no_program("".join(program.groups("")))
        for groups in _LOOKED_UP.findall(_JOINED.sub("/", message)):
            if not os.path.isabs(path := os.path.normpath("".join(groups))):
                yield from filter(None, map(self._from_path, self._matches(path)))
        if re.search(r"exists|is_?(file|dir)|ENOENT|[Nn]o such file|not found|[Mm]issing", message):
            inside = (path.removeprefix(f"{self.environment.root}/") for path in _PATH.findall(message))
            yield from filter(None, (self._from_path(path) for path in inside if not os.path.isabs(path)))

    def _matches(self, pattern: str) -> list[str]:
        """A path itself; for a pattern, the ignored paths that it matches and the folder that it searches."""
        start, wildcard, _ = pattern.partition("*")
        if not wildcard:
            return [pattern]
        return [*fnmatch.filter(self.environment.withheld_paths, pattern), os.path.dirname(start)]


def _no_program(name: str) -> str:
    return f"it needs the program {name}; install that, or add its folder to the `mounts` setting"
