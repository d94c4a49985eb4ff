"""The further tools, as one goal's agent has them."""

import hashlib
import logging
from collections.abc import Callable
from threading import Event

from genesis_cluster.errors import GenesisError, InputError
from genesis_cluster.faculties.tools import offer
from genesis_cluster.faculties.tools.arguments import read_arguments
from genesis_cluster.faculties.tools.gated_call import PREFIX
from genesis_cluster.faculties.tools.toolset import FORGE_TOOL, READ_WEB, Caller, ToolRunner, Toolset
from genesis_cluster.internal.model_pb2 import Tool, ToolCall
from genesis_cluster.stored.goal_pb2 import GoalState
from genesis_cluster.v1.dream_pb2 import Stage
from genesis_cluster.v1.tool_pb2 import ToolInfo, ToolOutcome
from genesis_cluster.v1.trust_pb2 import Realm

log = logging.getLogger(__name__)

# Or one goal could push every other tool into retirement.
MOST_FORGED = 3
REDACTED = "[redacted "


class GoalTools:
    def __init__(
        self,
        toolset: Toolset,
        runner: ToolRunner,
        state: GoalState,
        proposer: str,
        words: str,
        context_tokens: int,
    ) -> None:
        self._toolset = toolset
        self._runner = runner
        self._goal = state.goal.id
        self._quarantined = set(state.policy.quarantined)
        self._proposer = proposer
        self._words = words
        self._tokens = offer.budget(context_tokens)
        self._available: dict[str, ToolInfo] = {}
        self._offered: list[Tool] | None = None

    def offer(self, cancel: Event, report: Callable[[str], None]) -> list[Tool]:
        """It stays the same until a tool is forged, so that the model's server can cache the prompt."""
        if self._offered is not None:
            return self._offered
        tools = self._tools(cancel, report) if self._tokens > 0 else []
        self._available = {tool.name: tool for tool in tools if PREFIX + tool.name not in self._quarantined}
        offered = offer.choose(list(self._available.values()), self._goal, self._words, self._tokens)
        if left_out := len(self._available) - len(offered):
            log.info("goal %s: %d tools do not fit the model's context", self._goal, left_out)
        self._offered = None if cancel.is_set() else offered
        return offered

    def use(self, call: ToolCall, cancel: Event) -> ToolOutcome:
        # The same after a restart, so that the gate knows the call again.
        action_id = hashlib.sha256(f"{self._goal} {self._proposer} {call.id}".encode()).hexdigest()[:12]
        held, tool = self._toolset.held_arguments, self._available[call.name]
        text = held.pop(action_id, call.arguments)
        try:
            if REDACTED in text:
                lost = "a secret in the arguments was not kept, so no call was made. Write them out again."
                return self._toolset.gated_calls.abandon(action_id, lost)
            caller = Caller(action_id, cancel, self._goal)
            outcome = self._toolset.use(tool, read_arguments(tool, text), caller, self._runner)
        except GenesisError as error:
            return self._toolset.gated_calls.abandon(action_id, error.message)
        if outcome.waiting:
            held[action_id] = text
        if outcome.tool:
            self._offered = None
        return outcome

    def _tools(self, cancel: Event, report: Callable[[str], None]) -> list[ToolInfo]:
        allowed = {each.realm for each in self._toolset.gate.permissions() if each.allowed}
        served: list[ToolInfo] = []
        own, problems = self._toolset.registry.tools()
        if Realm.REALM_TOOLS in allowed:
            try:
                served, more = self._toolset.server_tools.tools(cancel)
                problems += more
            except InputError as error:
                problems.append(error.message)
        for problem in problems:
            report(f"went on without some tools: {problem}")
        may_forge = sum(tool.goal == self._goal for tool in own) < MOST_FORGED
        tools = [*served, READ_WEB, *[FORGE_TOOL] * may_forge, *own]
        return [tool for tool in tools if tool.realm in allowed and tool.stage != Stage.STAGE_RETIRED]
