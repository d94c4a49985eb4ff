"""The planner's ports to learning and tools, with the faculties actor behind them."""

import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from threading import Event, Thread
from typing import TypeVar

from genesis_cluster.actors.faculties import FacultiesActor
from genesis_cluster.actors.remote import Remote
from genesis_cluster.base.telemetry.traces import carried
from genesis_cluster.core.planning.patience import in_background
from genesis_cluster.core.ports import Model, Problem, ToolOffer, ToolUser
from genesis_cluster.errors import Interrupted
from genesis_cluster.internal.model_pb2 import Completion, Prompt, ToolCall
from genesis_cluster.stored.goal_pb2 import GoalState, Policy
from genesis_cluster.v1.tool_pb2 import ToolInfo, ToolOutcome

T = TypeVar("T")

# How long a call that was cancelled has to end, before the goal leaves it behind.
GRACE_SECONDS = 5


@dataclass(frozen=True)
class RemoteAdvisor:
    faculties: Remote[FacultiesActor]

    def advise(self, state: GoalState, problem: Problem) -> Policy | None:
        return self.faculties.remote.advise(state, replace(problem, files={}))

    def review(self, state: GoalState) -> None:
        self.faculties.part(lambda actor: actor.advisor).remote.review(state)

    def note_use(self, state: GoalState, undone: bool) -> str:
        return self.faculties.part(lambda actor: actor.advisor).remote.note_use(state, undone)


@dataclass(frozen=True)
class RemoteTools:
    faculties: Remote[FacultiesActor]
    _lent: dict[str, tuple[Model, Event]] = field(default_factory=dict)

    def offer(self, user: ToolUser, cancel: Event) -> ToolOffer:
        call = uuid.uuid4().hex
        return self._cancellable(call, cancel, lambda: self.faculties.remote.offer_tools(call, user))

    def use(self, user: ToolUser, tool: ToolInfo, call: ToolCall, model: Model, cancel: Event) -> ToolOutcome:
        self._lent[name := uuid.uuid4().hex] = model, cancel
        try:
            return self._cancellable(
                name, cancel, lambda: self.faculties.remote.use_tool(name, user, tool, call)
            )
        finally:
            del self._lent[name]

    def still_waiting(self, actions: Sequence[str]) -> list[str]:
        return self.faculties.part(lambda actor: actor.goal_tools).remote.still_waiting(actions)

    def withdraw_calls(self) -> None:
        self.faculties.part(lambda actor: actor.goal_tools).remote.withdraw_calls()

    def complete_for(self, call: str, prompt: Prompt) -> Completion:
        """Ask the model of the goal whose `use` is under way."""
        if not (lent := self._lent.get(call)):
            raise Interrupted
        model, cancel = lent
        return model.complete(prompt, cancel)

    def _cancellable(self, call: str, cancel: Event, ask: Callable[[], T]) -> T:
        answer: Future[T] = Future()

        def run() -> None:
            try:
                answer.set_result(ask())
            except Exception as error:
                answer.set_exception(error)

        Thread(target=carried(run), name="tools", daemon=True).start()
        while not wait([answer], 0.1).done:
            if cancel.is_set():
                in_background(None, "tools", lambda: self.faculties.remote.cancel(call))
                if not wait([answer], GRACE_SECONDS).done:
                    raise Interrupted
        return answer.result()
