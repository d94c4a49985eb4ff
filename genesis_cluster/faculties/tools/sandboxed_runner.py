"""Runs forged tools and skills in sandboxes: the evaluator tests them, and workers run them."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

from genesis_cluster.config import MEGABYTE
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Resources
from genesis_cluster.core.ports import Exit, Model
from genesis_cluster.faculties.tools.forging import forge
from genesis_cluster.faculties.tools.harness import program_of
from genesis_cluster.internal.cases_pb2 import CasesRequest
from genesis_cluster.internal.search_pb2 import Candidate, Edit
from genesis_cluster.v1.experiment_pb2 import Case
from genesis_cluster.v1.sandbox_pb2 import RunRequest
from genesis_cluster.v1.tool_pb2 import ToolInfo, ToolOutcome
from genesis_cluster.v1.workspace_pb2 import Environment, Isolation, Kit, Limits, Snapshot, Workspace

RUN_SECONDS = 30
EXAMPLE_SECONDS = 5
_COMMAND = '"$GENESIS_PYTHON" -ISX utf8 program.py < arguments.json'


@dataclass(frozen=True)
class SandboxedRunner:
    resources: Resources
    records: Records
    lease_id: str
    isolation: Isolation.ValueType
    model: Model | None = None
    """Needed only to forge a tool."""

    def test(self, tool: ToolInfo) -> list[str]:
        cases = [Case(input=example.arguments, output=example.result) for example in tool.examples]
        request = CasesRequest(workspace=self._workspace(), program=program_of(tool), cases=cases)
        return list(filter(None, self.resources.evaluator.run_cases(self.lease_id, request).failures))

    def run(self, tool: ToolInfo, arguments: str) -> Exit:
        files = {"program.py": program_of(tool), "arguments.json": arguments.encode()}
        added = Candidate(edits=[Edit(path=path, replacement=content) for path, content in files.items()])
        ran = self.resources.run(
            self.lease_id, RunRequest(workspace=self._workspace(), command=_COMMAND), added
        )
        return Exit(ran.exit_code, ran.output, ran.seconds, ran.exceeded)

    def write(self, purpose: str, admit: Callable[[ToolInfo], ToolOutcome], cancel: Event) -> ToolOutcome:
        assert self.model
        return forge(self.model, purpose, admit, cancel)

    def _workspace(self) -> Workspace:
        """No files. With a kit, whichever machine runs the tool supplies the interpreter."""
        empty = self.records.keep(Snapshot())
        limits = Limits(
            isolation=self.isolation,
            run_seconds=RUN_SECONDS,
            test_seconds=EXAMPLE_SECONDS,
            slow_test_seconds=EXAMPLE_SECONDS,
            memory_bytes=1024 * MEGABYTE,
            disk_bytes=64 * MEGABYTE,
            output_bytes=MEGABYTE // 8,
        )
        environment = Environment(root="/genesis-tool", interpreter="python", kit=Kit(snapshot=empty))
        return Workspace(snapshot=empty, environment=environment, limits=limits)
