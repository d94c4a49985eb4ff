"""The agent's further tools, as `Client.tools` gives them. Each call counts as typed, and is audited."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from genesis_cluster.base.home import StrPath
from genesis_cluster.base.ids import new_id
from genesis_cluster.client.session import Session
from genesis_cluster.core.models.choice import api_keys, choose_models, key_names
from genesis_cluster.faculties.tools.manifest import read_manifest
from genesis_cluster.v1 import tool_pb2 as pb
from genesis_cluster.v1.tool_pb2 import ToolInfo, ToolOutcome
from genesis_cluster.v1.workspace_pb2 import Isolation


class Tools:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._node = session.connection

    def list(self) -> pb.ListToolsResponse:
        return self._node.ask(lambda node: node.tool.ListTools, pb.ListToolsRequest())

    def get(self, name: str) -> ToolInfo:
        return self._node.ask(lambda node: node.tool.GetTool, pb.GetToolRequest(name=name))

    def run(self, name: str, arguments: Mapping[str, object] | None = None) -> ToolOutcome:
        request = pb.RunToolRequest(
            id=new_id(), name=name, arguments=json.dumps(dict(arguments or {})), isolation=self._isolation
        )
        return self._node.ask(lambda node: node.tool.RunTool, request)

    def forge(self, purpose: str, notify: Callable[[str], None] = lambda message: None) -> ToolOutcome:
        """With the model of the client's settings. `notify` hears of its download."""
        models = choose_models(self._session.settings, os.environ, notify, self._node.host)
        request = pb.ForgeToolRequest(
            id=new_id(),
            purpose=purpose,
            models=models,
            api_keys=api_keys(key_names(models), os.environ),
            isolation=self._isolation,
        )
        return self._node.ask(lambda node: node.tool.ForgeTool, request)

    def install(self, manifest: StrPath) -> ToolOutcome:
        """A skill's manifest, or its folder. One that fails a check raises an `InputError`."""
        skill = read_manifest(Path(manifest).expanduser())
        request = pb.InstallSkillRequest(id=new_id(), skill=skill, isolation=self._isolation)
        return self._node.ask(lambda node: node.tool.InstallSkill, request)

    def remove(self, name: str) -> ToolOutcome:
        return self._node.ask(lambda node: node.tool.RemoveTool, pb.RemoveToolRequest(id=new_id(), name=name))

    @property
    def _isolation(self) -> Isolation.ValueType:
        return self._session.settings.limits().isolation
