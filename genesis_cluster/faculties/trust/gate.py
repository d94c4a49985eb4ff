"""Applies the trust policy to actions. Each change is stored together with its audit entry."""

import logging
import re
import time
from collections.abc import Callable, Sequence
from threading import RLock

from genesis_cluster.base.callers import OWNER
from genesis_cluster.base.enums import enum_name
from genesis_cluster.base.ids import new_id
from genesis_cluster.base.secrets.privacy import find_secrets, redact
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.table import Table
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.faculties.trust import policy
from genesis_cluster.faculties.trust.audit import OPEN, Audit
from genesis_cluster.stored.trust_pb2 import Standing
from genesis_cluster.v1 import trust_pb2 as pb
from genesis_cluster.v1.memory_pb2 import Memory
from genesis_cluster.v1.trust_pb2 import Action, Level, Phase, Realm

log = logging.getLogger(__name__)

MOST_OPEN = 1000
ACTION_BYTES = 1 << 20
NOTE_LENGTH = 2000
# An action whose client has been silent for this long may or may not have happened. It is never repeated.
CLAIM_SECONDS = 1800
# The node's own tool calls may take an hour.
NODE_CLAIM_SECONDS = 7200

# The phases from which a performer may report each outcome.
FOLLOWS = {
    Phase.PHASE_SUCCEEDED: (Phase.PHASE_RUNNING,),
    Phase.PHASE_FAILED: (Phase.PHASE_RUNNING,),
    Phase.PHASE_FRUITLESS: OPEN,
    Phase.PHASE_UNDONE: (Phase.PHASE_SUCCEEDED,),
}


class Gate:
    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self.on_decision: list[Callable[[Action], None]] = []
        """Called once the user has approved or denied an action."""
        self._database = database
        self._clock = clock
        self._audit = Audit(database)
        self._standings = Table(database, "standings", Standing)
        self._lock = RLock()
        self._expected: dict[str, str] = {}

    def permissions(self) -> list[pb.Permission]:
        return [self.permission(realm) for realm in policy.REALM_RULES]

    def permission(self, realm: Realm.ValueType) -> pb.Permission:
        standing = self._standing(realm)
        return pb.Permission(
            realm=realm,
            level=standing.level,
            allowed=standing.allowed,
            attempts=len(standing.record),
            successes=sum(standing.record),
            suggested=policy.suggestion(standing),
            covers=policy.REALM_RULES[realm].covers,
        )

    def set_permission(self, request: pb.SetPermissionRequest, user: str = OWNER) -> pb.Permission:
        if request.realm not in policy.REALM_RULES or request.level not in Level.values():
            raise InputError("bad_request", "there is no such realm or level\n`genesis trust` lists them.")
        with self._lock:
            standing = self._standing(request.realm)
            standing = policy.with_level(standing, request.level or standing.level)
            standing.allowed = request.allowed if request.HasField("allowed") else standing.allowed
            action = Action(
                id=new_id(), name="set_permission", realm=request.realm, source="user", typed=True
            )
            action.summary, action.asked_by = _in_words(request.realm, standing), user
            self._enter(action, Phase.PHASE_SUCCEEDED, "", user=user, standing=standing)
            return self.permission(request.realm)

    def expect(self, action_id: str, asked_by: str) -> None:
        """Say who is behind an action that another part of the node is about to request."""
        with self._lock:
            self._expected[action_id] = asked_by
            if len(self._expected) > MOST_OPEN:
                del self._expected[next(iter(self._expected))]

    def request(self, asked: Action) -> Action:
        action = _admitted(asked)
        with self._lock:
            action.asked_by = self._expected.pop(action.id, action.asked_by)
            if earlier := self._audit.get(action.id):
                return earlier
            if self._ruling(action) == Phase.PHASE_WAITING and self._audit.count_open() >= MOST_OPEN:
                raise EnvironmentFault(
                    "queue_full", f"{MOST_OPEN:,} actions are waiting\nSee `genesis approvals`."
                )
            return self._rule(action)

    def get(self, action_id: str) -> Action:
        return self._audit.find(action_id)

    def page(self, request: pb.ListActionsRequest) -> pb.ListActionsResponse:
        with self._lock:
            for action in self._audit.unfinished():
                silent = self._clock() - action.history[-1].time.seconds
                patience = NODE_CLAIM_SECONDS if action.on_node else CLAIM_SECONDS
                if action.phase == Phase.PHASE_RUNNING and silent > patience:
                    self._settle(action, Phase.PHASE_FAILED, "its performer never reported the outcome")
        return self._audit.page(request)

    def remove_reminders(self, forgotten: Sequence[Memory]) -> None:
        with self._lock:
            self._audit.remove_reminders(forgotten)

    def decide(self, request: pb.DecideActionRequest, user: str = OWNER) -> Action:
        wanted = Phase.PHASE_APPROVED if request.approve else Phase.PHASE_DENIED
        with self._lock:
            action = self._awaiting(request.id)
            if action.phase not in (Phase.PHASE_WAITING, Phase.PHASE_APPROVED):
                # The same decision, delivered twice, is no error.
                if any(entry.by_user and entry.phase == wanted for entry in action.history):
                    return action
                raise _out_of_turn(action)
            if request.approve:
                self._enter(action, wanted, request.note, user=user)
            else:
                self._settle(action, wanted, request.note, user=user)
        for listener in self.on_decision:
            listener(action)
        return action

    def claim(self, request: pb.ClaimActionRequest) -> Action:
        with self._lock:
            action = self._audit.find(request.id)
            if action.phase != Phase.PHASE_APPROVED:
                return action
            # Trust may have been lowered since the policy approved it.
            if not action.history[-1].by_user and self._ruling(action) != Phase.PHASE_APPROVED:
                return self._rule(action)
            action.claim = request.claim[:64]
            return self._enter(action, Phase.PHASE_RUNNING, "")

    def finish(self, request: pb.FinishActionRequest, user: str = OWNER) -> Action:
        with self._lock:
            action = self._audit.find(request.id)
            if action.phase == request.phase:
                return action
            if action.phase not in FOLLOWS.get(request.phase, ()):
                raise _out_of_turn(action)
            action.receipt.update(request.receipt)
            is_undone = request.phase == Phase.PHASE_UNDONE
            return self._settle(action, request.phase, request.note, user=user if is_undone else "")

    def _standing(self, realm: Realm.ValueType) -> Standing:
        return self._standings.get(str(realm)) or policy.first_standing(realm)

    def _ruling(self, action: Action) -> Phase.ValueType:
        standing = self._standing(action.realm)
        return policy.ruling(
            standing, action.realm, action.risk, typed=action.typed, always_ask=action.always_ask
        )

    def _rule(self, action: Action) -> Action:
        phase = self._ruling(action)
        if action.typed:
            user = action.asked_by or OWNER
            return self._enter(action, phase, "typed", user=user if phase == Phase.PHASE_APPROVED else "")
        if action.always_ask and phase == Phase.PHASE_WAITING:
            return self._enter(action, phase, "it waits at any level")
        return self._enter(action, phase, _in_words(action.realm, self._standing(action.realm)))

    def _awaiting(self, name: str) -> Action:
        goal = name.strip().lower()
        waiting = [each for each in self._audit.unfinished() if each.phase == Phase.PHASE_WAITING]
        try:
            return self._audit.find(name)
        except InputError:
            match [each for each in waiting if goal and each.goal.startswith(goal)]:
                case [only]:
                    return only
                case [_, _, *_] as several:
                    ids = ", ".join(each.id for each in several[:10])
                    raise InputError(
                        "ambiguous_id", f"{len(several)} actions wait for that goal: {ids}\nName one of them."
                    ) from None
            raise

    def _settle(self, action: Action, phase: Phase.ValueType, note: str, *, user: str = "") -> Action:
        """What the user typed, or someone else wrote, says nothing of Genesis's judgment."""
        before = self._standing(action.realm)
        standing = before if action.typed or action.always_ask else policy.after(before, phase)
        if standing.level < before.level:
            note = f"{note[: NOTE_LENGTH - 100]}; from now on, {_in_words(action.realm, standing)}"
        return self._enter(action, phase, note.removeprefix("; "), user=user, standing=standing)

    def _enter(
        self,
        action: Action,
        phase: Phase.ValueType,
        note: str,
        *,
        user: str = "",
        standing: Standing | None = None,
    ) -> Action:
        """`user` is who decided, unless the policy or a performer did."""
        action.phase = phase
        entry = action.history.add(phase=phase, note=redact(note[: 4 * NOTE_LENGTH])[:NOTE_LENGTH])
        entry.by_user, entry.user = bool(user), user
        entry.time.FromNanoseconds(int(self._clock() * 1e9))
        with self._database.write() as transaction:
            self._audit.put(action, transaction)
            if standing:
                self._standings.put(str(action.realm), standing, transaction)
        log.info("action %s (%s) is %s", action.id, action.name, enum_name(Phase, phase))
        return action


def _admitted(asked: Action) -> Action:
    action = Action()
    action.CopyFrom(asked)
    for field in ("phase", "history", "claim", "receipt"):
        action.ClearField(field)
    action.id = action.id or new_id()
    known = action.realm in policy.REALM_RULES and action.risk in policy.LEVEL_NEEDED
    if not (known and action.name and re.fullmatch(r"[a-z0-9]{8,64}", action.id)):
        raise InputError("bad_request", "an action needs a name, a realm, a risk and a plain id\nGive them.")
    if action.ByteSize() > ACTION_BYTES:
        raise InputError("too_large", f"an action may have {ACTION_BYTES >> 20} MB\nDo less at once.")
    for name, value in list(action.arguments.items()):
        # The node performs its own actions from what it has in memory. A client has only this record.
        if action.on_node:
            action.arguments[name] = redact(value)
        elif find_secrets(value, by_entropy=False):
            raise InputError("secret_refused", f"`{name[:64]}` holds a secret\nTake it out.")
    action.summary = redact(action.summary)[:NOTE_LENGTH]
    return action


def _in_words(realm: Realm.ValueType, standing: Standing) -> str:
    how = enum_name(Level, standing.level) if standing.allowed else "forbidden"
    return f"{enum_name(Realm, realm)} is {how}"


def _out_of_turn(action: Action) -> InputError:
    phase = enum_name(Phase, action.phase)
    return InputError(
        "wrong_phase", f"action {action.id} is marked {phase}\n`genesis audit {action.id}` says more."
    )
