"""What the user asks of the tools directly. Each request runs under a lease, and `release` ends it."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

from genesis_cluster.core.planning.faults import INTERRUPTED_ELSEWHERE
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Resources
from genesis_cluster.core.ports import Model
from genesis_cluster.errors import InputError, Interrupted
from genesis_cluster.faculties.tools.arguments import read_arguments
from genesis_cluster.faculties.tools.sandboxed_runner import SandboxedRunner
from genesis_cluster.faculties.tools.toolset import FORGE_TOOL, READ_WEB, Caller, Toolset
from genesis_cluster.v1 import tool_pb2 as pb
from genesis_cluster.v1.tool_pb2 import ToolInfo, ToolOutcome

_Request = pb.RunToolRequest | pb.ForgeToolRequest | pb.InstallSkillRequest
# gRPC's usual limit on a message is 4 MB.
LISTING_BYTES = 3 << 20


class ToolRequests:
    def __init__(self, toolset: Toolset, resources: Resources, records: Records) -> None:
        self._toolset = toolset
        self._resources = resources
        self._records = records
        self._cancels: dict[str, Event] = {}

    def listing(self) -> pb.ListToolsResponse:
        served, problems = self._toolset.server_tools.tools(Event(), retry=True)
        own, more = self._toolset.registry.tools()
        listing = pb.ListToolsResponse(tools=[*served, READ_WEB, FORGE_TOOL, *own], problems=problems + more)
        for tool in listing.tools:
            tool.ClearField("source")
            tool.ClearField("examples")
        if listing.ByteSize() > LISTING_BYTES:
            raise InputError(
                "too_large", 'the servers have too many tools\nName some under "tools" in mcp.json.'
            )
        return listing

    def get(self, name: str) -> ToolInfo:
        return self._toolset.find(name, Event())

    def run(self, lease_id: str, request: pb.RunToolRequest) -> ToolOutcome:
        if request.name == FORGE_TOOL.name:
            raise InputError("bad_usage", "forge_tool needs a model\nUse `genesis tools forge`.")
        with self._working(lease_id, request) as (caller, runner):
            tool = self._toolset.find(request.name, caller.cancel)
            return self._toolset.use(tool, read_arguments(tool, request.arguments), caller, runner)

    def forge(self, lease_id: str, request: pb.ForgeToolRequest) -> ToolOutcome:
        if not request.models.endpoints:
            raise InputError("no_model", "forging needs a model\nName one with --model.")
        model = self._resources.open_model(list(request.models.endpoints), dict(request.api_keys))
        with self._working(lease_id, request, model) as (caller, runner):
            return self._toolset.use(FORGE_TOOL, {"purpose": request.purpose}, caller, runner)

    def install(self, lease_id: str, request: pb.InstallSkillRequest) -> ToolOutcome:
        with self._working(lease_id, request) as (caller, runner):
            return self._toolset.install(request.skill, caller, runner)

    def remove(self, request: pb.RemoveToolRequest) -> ToolOutcome:
        return self._toolset.remove(request.name, Caller(request.id, Event()))

    def release(self, lease_id: str) -> None:
        self._cancels.get(lease_id, Event()).set()
        self._resources.release(lease_id)

    @contextmanager
    def _working(
        self, lease_id: str, request: _Request, model: Model | None = None
    ) -> Iterator[tuple[Caller, SandboxedRunner]]:
        cancel = self._cancels[lease_id] = Event()
        runner = SandboxedRunner(self._resources, self._records, lease_id, request.isolation, model)
        try:
            yield Caller(request.id, cancel), runner
        except Interrupted:
            raise INTERRUPTED_ELSEWHERE from None
        finally:
            self._cancels.pop(lease_id, None)
            self._resources.release(lease_id)
