"""The faculties actor: learning, the mind, trust, tools and experiments.

It starts on first use. Each part is imported and opened by itself, so a damaged one stops no other.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import Event, Thread
from typing import TYPE_CHECKING

from genesis_cluster.actors.borrowed import BorrowedModel, BorrowedResources
from genesis_cluster.actors.memory import lazy_memory
from genesis_cluster.actors.parts import is_open, on_first_use
from genesis_cluster.actors.planner_access import find_planner
from genesis_cluster.actors.remote import Described, NodeConfig, Remote, shared
from genesis_cluster.base.storage.database import Database
from genesis_cluster.core.planning.patience import PATIENCE_SECONDS, answer_or, in_background
from genesis_cluster.core.planning.records import Records

if TYPE_CHECKING:
    from genesis_cluster.core.ports import Advisor, Problem, ToolOffer, ToolUser
    from genesis_cluster.faculties.experiments.evolution.variant_tester import VariantTester
    from genesis_cluster.faculties.experiments.service import ExperimentRunner
    from genesis_cluster.faculties.learning.experience import Experience
    from genesis_cluster.faculties.mind.mind import Mind
    from genesis_cluster.faculties.mind.temperament.advisor import TemperamentAdvisor
    from genesis_cluster.faculties.mind.tick_thread import TickThread
    from genesis_cluster.faculties.tools.goal_tools import GoalTools
    from genesis_cluster.faculties.tools.service import ToolRequests
    from genesis_cluster.faculties.trust.gate import Gate
    from genesis_cluster.internal.model_pb2 import ToolCall
    from genesis_cluster.stored.goal_pb2 import GoalState, Policy
    from genesis_cluster.v1.tool_pb2 import ToolInfo, ToolOutcome

log = logging.getLogger(__name__)

FACULTIES_ACTOR = "faculties"

# A tool's call or a trial holds a thread for as long as it runs.
THREADS = 256
TIDY_SECONDS = 600
UNUSED_SERVER_SECONDS = 600


class FacultiesActor(Described):
    kind = "faculties"

    def __init__(self, config: NodeConfig) -> None:
        super().__init__(config)
        self._home, self._settings = config.home, config.settings
        self._planner = find_planner()
        self._cancels: dict[str, Event] = {}

    # The parts

    @on_first_use
    def records(self) -> Records:
        return Records(self._home)

    @on_first_use
    def learned(self) -> Database:
        return Database(self._home.learning)

    @on_first_use
    def experience(self) -> Experience:
        from genesis_cluster.faculties.learning.experience import Experience

        return Experience(self.learned, self.records)

    @on_first_use
    def gate(self) -> Gate:
        from genesis_cluster.faculties.trust.gate import Gate

        gate, resume = Gate(Database(self._home.trust)), self._planner.remote.resume_decided
        # The decision stands without this. A planner that restarts asks by itself.
        gate.on_decision.append(lambda action: answer_or(None, "the planner", resume, PATIENCE_SECONDS))
        return gate

    @on_first_use
    def temperament(self) -> TemperamentAdvisor:
        from genesis_cluster.faculties.mind.temperament.advisor import TemperamentAdvisor

        return TemperamentAdvisor(
            self._home, self._settings, self.learned, self.experience, self.records, self.gate
        )

    @on_first_use
    def mind(self) -> Mind:
        from genesis_cluster.faculties.mind.mind import Mind
        from genesis_cluster.faculties.mind.services import MindServices

        memory, has_memory = lazy_memory(self.config), self._settings.has("memory")
        services = MindServices(
            self._planner.remote,
            self.gate,
            self.temperament,
            self.experience.library,
            lambda: memory if has_memory and self._home.memory.exists() else None,
            self._planner.remote.start_dream,
        )
        return Mind(self._home.mind, self._settings, services)

    @on_first_use
    def tick_thread(self) -> TickThread:
        from genesis_cluster.faculties.mind.tick_thread import TickThread

        return TickThread(self.mind)

    @on_first_use
    def running_mind(self) -> Mind:
        """With the thread that follows its work."""
        self.tick_thread.stir()
        return self.mind

    @on_first_use
    def goal_tools(self) -> GoalTools:
        from genesis_cluster.faculties.tools.goal_tools import GoalTools
        from genesis_cluster.faculties.tools.toolset import Toolset
        from genesis_cluster.faculties.tools.web import Web

        web = Web(self._home.pages, self._settings.web_allow, self._settings.browser)
        tools = GoalTools(Toolset(self._home, self.gate, web), BorrowedResources(), self.records)
        tools.withdraw_calls()
        Thread(target=self._tidy_tools, name="tools", daemon=True).start()
        return tools

    @on_first_use
    def tools(self) -> ToolRequests:
        from genesis_cluster.faculties.tools.service import ToolRequests

        return ToolRequests(self.goal_tools.toolset, self.goal_tools.resources, self.records)

    @on_first_use
    def experiments(self) -> ExperimentRunner:
        from genesis_cluster.faculties.experiments.service import ExperimentRunner

        return ExperimentRunner(
            self.learned, self.records, self._planner.remote, BorrowedResources(), self.experience.lineage
        )

    @on_first_use
    def variant_tester(self) -> VariantTester:
        from genesis_cluster.faculties.experiments.evolution.variant_tester import VariantTester

        return VariantTester(self.experiments, self.experience.lineage)

    @property
    def advisor(self) -> Advisor:
        """Learning goes on without the temperament, as when the trust store is damaged."""
        experience = self.experience
        try:
            return self.temperament if self._settings.mind else experience
        except Exception as error:
            log.warning("going on without the temperament: %s", error)
            return experience

    # The far end of the planner's ports, for what cannot be sent as it is

    def prepare_advice(self) -> None:
        _ = self.advisor

    def advise(self, state: GoalState, problem: Problem) -> Policy | None:
        """The problem comes without its files."""
        with self.records.trees.checkout(state.draft.snapshot or state.spec.workspace.snapshot) as tree:
            return self.advisor.advise(state, replace(problem, files=tree.files))

    def offer_tools(self, call: str, user: ToolUser) -> ToolOffer:
        with self._cancellable(call) as cancel:
            return self.goal_tools.offer(user, cancel)

    def use_tool(self, call: str, user: ToolUser, tool: ToolInfo, request: ToolCall) -> ToolOutcome:
        with self._cancellable(call) as cancel:
            return self.goal_tools.use(user, tool, request, BorrowedModel(call, user.context_tokens), cancel)

    def cancel(self, call: str) -> None:
        """It may overtake the call."""
        self._cancels.setdefault(call, Event()).set()

    # As the node stops

    def abandon_trials(self) -> None:
        if is_open(self, "experiments"):
            self.experiments.abandon_all()

    def close_servers(self) -> None:
        if is_open(self, "goal_tools"):
            self.goal_tools.toolset.server_tools.close()

    @contextmanager
    def _cancellable(self, call: str) -> Iterator[Event]:
        try:
            yield self._cancels.setdefault(call, Event())
        finally:
            self._cancels.pop(call, None)

    def _tidy_tools(self) -> None:
        def tidy() -> None:
            self.goal_tools.toolset.server_tools.close(unused_for=UNUSED_SERVER_SECONDS)
            self.goal_tools.withdraw_calls()

        while True:
            time.sleep(TIDY_SECONDS)
            in_background(None, "tidying the tools", tidy).result()


def faculties_of(config: NodeConfig) -> Remote[FacultiesActor]:
    return shared(FacultiesActor, FACULTIES_ACTOR, THREADS, config)
