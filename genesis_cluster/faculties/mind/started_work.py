"""Takes the mind's work through the trust gate, and sees it to its end.

A goal takes several steps: start it, wait for it, then offer its patch. Each step is stored before it is
taken and can be taken twice, so a restart goes on from the store.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress

from genesis_cluster.base.enums import enum_name
from genesis_cluster.base.ids import new_id
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.table import Table
from genesis_cluster.core.planning.ending import PASSING
from genesis_cluster.errors import GenesisError, InputError, TransientFault
from genesis_cluster.faculties.memory.reminders import remove_events
from genesis_cluster.faculties.mind.services import MindServices
from genesis_cluster.faculties.mind.watches import Watches
from genesis_cluster.faculties.trust.audit import OPEN
from genesis_cluster.faculties.trust.effectors.branches import CommitPatch
from genesis_cluster.faculties.trust.effectors.desktop import Notify
from genesis_cluster.faculties.trust.effectors.effector import Effector
from genesis_cluster.faculties.trust.effectors.files import ApplyPatch
from genesis_cluster.faculties.trust.policy import LEVEL_NEEDED
from genesis_cluster.stored.mind_pb2 import Undertaking
from genesis_cluster.v1.goal_pb2 import Goal, GoalSpec, State, Status
from genesis_cluster.v1.memory_pb2 import Memory
from genesis_cluster.v1.mind_pb2 import Condition
from genesis_cluster.v1.trust_pb2 import Action, ClaimActionRequest, FinishActionRequest, Phase, Realm, Risk

log = logging.getLogger(__name__)

SOURCE = "mind"
START_GOAL, TIDY, DREAM = "start_goal", "tidy", "dream"
CHORES = {TIDY: "collect unused snapshots and unload unused models", DREAM: "start a dream"}
# What nobody has approved by then is no longer worth it, unless it is a repair or a patch.
LAPSE_SECONDS = 86400


def new_goal(spec: GoalSpec, summary: str, commit: str) -> Undertaking:
    action = _on_node(START_GOAL, summary, Risk.RISK_MEDIUM)
    return Undertaking(action=action, spec=spec, repo=spec.workspace.environment.root, commit=commit)


def chore(name: str) -> Undertaking:
    return Undertaking(action=_on_node(name, CHORES[name], Risk.RISK_LOW))


class StartedWork:
    def __init__(
        self, database: Database, services: MindServices, watches: Watches, record: Callable[[str], None]
    ) -> None:
        """`record` is told of each decision."""
        self._table = Table(database, "undertakings", Undertaking)
        self._services = services
        self._watches = watches
        self._record = record

    def all(self) -> list[Undertaking]:
        return self._table.values()

    def propose(self, work: Undertaking) -> Action:
        work.id, work.begun = new_id(), self._services.clock()
        action = self._ask(work, work.action)
        self._watches.mark(work, Condition.CONDITION_REPAIRING, _standing(action))
        self._record(_standing(action))
        self._advance(work)
        return action

    def follow(self, work: Undertaking) -> None:
        try:
            self._advance(work)
        except TransientFault as fault:
            log.warning("%s will be taken up again: %s", work.action.summary, fault)
        except GenesisError as error:
            self._end(work, Condition.CONDITION_UNREPAIRED, f"could not {work.action.summary}: {error}")

    def follow_offers(self, repo: str) -> None:
        """The user may have decided on its patch a moment ago."""
        for work in self.all():
            if work.repo == repo and work.action.name != START_GOAL:
                self.follow(work)

    def supersede(self, repo: str, reason: str) -> None:
        for work in self.all():
            if work.repo == repo:
                self._withdraw(work, reason)

    def remove_reminders(self, forgotten: Sequence[Memory]) -> None:
        for work in self.all():
            if remove_events(work.action, forgotten):
                self._table.put(work.id, work)

    def _advance(self, work: Undertaking) -> None:
        if work.started and work.action.name == START_GOAL:
            if (goal := self._services.planner.get(work.id)).state == State.STATE_DONE:
                self._offer(work, goal)
            return
        action = self._services.gate.request(work.action)
        if action.on_node and action.phase in (Phase.PHASE_APPROVED, Phase.PHASE_RUNNING):
            action = self._perform(work)
        if action.phase not in OPEN:
            self._conclude(work, action)
        elif not (work.commit or work.started) and self._services.clock() - work.begun > LAPSE_SECONDS:
            self._withdraw(work, "it was not carried out within a day")

    def _perform(self, work: Undertaking) -> Action:
        services = self._services
        action = services.gate.claim(ClaimActionRequest(id=work.action.id, claim=work.id))
        if action.phase != Phase.PHASE_RUNNING:
            return action
        # Starting a goal is the whole action. That it finds no patch says nothing against trusting it.
        outcome = FinishActionRequest(id=action.id, phase=Phase.PHASE_SUCCEEDED)
        try:
            if action.name == START_GOAL:
                outcome.note = f"started goal {services.planner.submit(work.id, work.spec, {}).id}"
            else:
                (services.planner.tidy if action.name == TIDY else services.dream)()
        except TransientFault:
            raise
        except GenesisError as error:
            outcome.phase, outcome.note = Phase.PHASE_FRUITLESS, error.message
        return services.gate.finish(outcome)

    def _conclude(self, work: Undertaking, action: Action) -> None:
        succeeded = action.phase == Phase.PHASE_SUCCEEDED
        if action.name == START_GOAL and succeeded:
            work.started = True
            work.ClearField("spec")
            self._table.put(work.id, work)
            self._watches.mark(work, Condition.CONDITION_REPAIRING, f"goal {work.id} is searching")
        elif action.name == CommitPatch.name and action.phase in (Phase.PHASE_FRUITLESS, Phase.PHASE_FAILED):
            self._record(_standing(action))
            self._hand_over(work, ApplyPatch(goal=work.id))
        elif work.repo:
            condition = Condition.CONDITION_REPAIRED if succeeded else Condition.CONDITION_UNREPAIRED
            self._end(work, condition, _standing(action))
        else:
            self._table.delete(work.id)

    def _offer(self, work: Undertaking, goal: Goal) -> None:
        verified, unrepaired = goal.status == Status.STATUS_VERIFIED, Condition.CONDITION_UNREPAIRED
        if goal.status not in PASSING:
            self._end(work, unrepaired, f"goal {goal.id} found no patch: {'; '.join(goal.reasons[:1])}")
        elif verified and work.commit and self._goes_unasked(CommitPatch):
            self._hand_over(work, CommitPatch(goal=goal.id, base=work.commit))
        elif verified or not self._goes_unasked(ApplyPatch):
            self._hand_over(work, ApplyPatch(goal=goal.id), "" if verified else ", which needs review")
        else:
            # The gate would let it into the working tree unread.
            self._end(work, unrepaired, f"the patch needs review; see `genesis show {goal.id}`")

    def _hand_over(self, work: Undertaking, effector: Effector, caveat: str = "") -> None:
        wanted = effector.action()
        wanted.summary += f"{caveat} ({work.repo})"
        action = self._ask(work, wanted)
        self._watches.mark(work, Condition.CONDITION_OFFERED, _standing(action))
        self._record(_standing(action))
        if action.phase == Phase.PHASE_WAITING and self._goes_unasked(Notify):
            notice = Notify(title="A patch waits for approval", body=f"genesis approve {action.id}")
            self.propose(Undertaking(action=notice.action()))

    def _goes_unasked(self, effector: type[Effector]) -> bool:
        permission = self._services.gate.permission(effector.realm)
        return permission.allowed and permission.level >= LEVEL_NEEDED[effector.risk]

    def _ask(self, work: Undertaking, action: Action) -> Action:
        work.action.CopyFrom(action)
        work.action.id, work.action.source = new_id(), SOURCE
        self._table.put(work.id, work)
        return self._services.gate.request(work.action)

    def _withdraw(self, work: Undertaking, reason: str) -> None:
        # Either may have ended by now, or never have begun.
        with suppress(InputError):
            if self._services.gate.get(work.action.id).phase in (Phase.PHASE_WAITING, Phase.PHASE_APPROVED):
                withdrawal = FinishActionRequest(id=work.action.id, phase=Phase.PHASE_FRUITLESS, note=reason)
                self._services.gate.finish(withdrawal)
        with suppress(InputError):
            self._services.planner.cancel(work.id)
        self._table.delete(work.id)
        self._record(f"{work.action.summary}: dropped, since {reason}")

    def _end(self, work: Undertaking, condition: Condition.ValueType, note: str) -> None:
        self._watches.mark(work, condition, note)
        self._table.delete(work.id)
        self._record(note)


def _on_node(name: str, summary: str, risk: Risk.ValueType) -> Action:
    return Action(name=name, summary=summary, realm=Realm.REALM_SANDBOX, risk=risk, on_node=True)


def _standing(action: Action) -> str:
    if action.phase == Phase.PHASE_WAITING:
        return f"{action.summary}: waits for `genesis approve {action.id}`"
    if action.phase in OPEN:
        return f"{action.summary}: approved"
    note = action.history[-1].note.partition("\n")[0]
    if action.phase == Phase.PHASE_SUCCEEDED:
        return note or f"{action.summary}: done"
    return f"{action.summary}: {enum_name(Phase, action.phase)}; {note}".removesuffix("; ")
