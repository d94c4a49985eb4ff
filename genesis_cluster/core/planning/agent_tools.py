"""The further tools, as one goal's agent has them. If their faculty is out of order, it has none."""

from collections.abc import Callable
from dataclasses import replace
from threading import Event

from genesis_cluster.core.planning.lease import Lease
from genesis_cluster.core.planning.patience import answer_or
from genesis_cluster.core.ports import Model, ToolOffer, Tools, ToolUser
from genesis_cluster.errors import GenesisError
from genesis_cluster.internal.model_pb2 import Tool, ToolCall
from genesis_cluster.v1.tool_pb2 import ToolOutcome

OUT_OF_ORDER = ToolOffer(problems=["they are out of order; `genesis tools list` or node.log says why"])


class AgentTools:
    def __init__(self, tools: Tools, user: ToolUser, model: Model, lease: Lease, patience: float) -> None:
        self._tools = tools
        self._user = user
        self._model = model
        self._lease = lease
        self._patience = patience
        self._offer = ToolOffer()
        self._current = False

    def offer(self, cancel: Event, report: Callable[[str], None]) -> list[Tool]:
        """It stays the same until a tool is forged, so that the model's server can cache the prompt."""
        if not self._current:
            self._offer = answer_or(
                OUT_OF_ORDER, "tools", lambda: self._tools.offer(self._user, cancel), self._patience, cancel
            )
            self._current = not cancel.is_set()
            for problem in self._offer.problems if self._current else ():
                report(f"went on without some tools: {problem}")
        return list(self._offer.shown)

    def use(self, call: ToolCall, cancel: Event) -> ToolOutcome:
        user, tool = replace(self._user, lease_id=self._lease.id), self._offer.available[call.name]
        try:
            outcome = self._tools.use(user, tool, call, self._model, cancel)
        except GenesisError as error:
            return ToolOutcome(text=error.message, failed=True)
        if outcome.tool:
            self._current = False
        return outcome
