"""A tool call's way through the trust gate. An action is claimed before it is performed, so never twice."""

import uuid
from collections.abc import Callable
from contextlib import suppress

from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.errors import GenesisError, InputError
from genesis_cluster.faculties.trust.audit import LARGEST_PAGE
from genesis_cluster.faculties.trust.gate import Gate
from genesis_cluster.v1 import trust_pb2 as pb
from genesis_cluster.v1.tool_pb2 import ToolOutcome
from genesis_cluster.v1.trust_pb2 import Action, Phase

PREFIX = "tool:"
UNBEGUN = (Phase.PHASE_WAITING, Phase.PHASE_APPROVED)
# The audit is never pruned. It keeps this much of an answer, for a goal that crashed before it could.
KEPT_CHARACTERS = 4000
UNKNOWN = "it was cut short, so it may or may not have had its effect"


class GatedCalls:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        # Left alone, the gate would take these for failures, and lower the realm's level.
        for action in self._open():
            if action.phase == Phase.PHASE_RUNNING:
                self._finish(action, Phase.PHASE_FRUITLESS, UNKNOWN)

    def through(self, asked: Action, perform: Callable[[], ToolOutcome]) -> ToolOutcome:
        """What `perform` raises is audited, and raised again."""
        action, claim = self._gate.request(asked), uuid.uuid4().hex
        if action.name != asked.name:
            raise InputError("bad_request", f"action {action.id} is another's\nUse a new id.")
        action = self._gate.claim(pb.ClaimActionRequest(id=action.id, claim=claim))
        if action.claim != claim:
            return _as_recorded(action)
        try:
            outcome = perform()
        except Exception as error:
            self._finish(
                action, Phase.PHASE_FRUITLESS, str(error) if isinstance(error, GenesisError) else UNKNOWN
            )
            raise
        outcome.action = action.id
        if outcome.failed:
            self._finish(action, Phase.PHASE_FRUITLESS, outcome.text)
        else:
            answer = redact(outcome.text[: 2 * KEPT_CHARACTERS])[:KEPT_CHARACTERS]
            answer += "\n[the rest was not kept]" if len(outcome.text) > KEPT_CHARACTERS else ""
            self._finish(action, Phase.PHASE_SUCCEEDED, "", answer=answer, tool=outcome.tool)
        return outcome

    def abandon(self, action_id: str, why: str) -> ToolOutcome:
        """For a call that cannot be made. If it was made before a restart, that is its outcome."""
        with suppress(InputError):
            if (action := self._gate.get(action_id)).phase not in UNBEGUN:
                return _as_recorded(action)
            self._finish(action, Phase.PHASE_FRUITLESS, why)
        return ToolOutcome(text=why, failed=True)

    def is_waiting(self, action_id: str) -> bool:
        with suppress(InputError):
            return self._gate.get(action_id).phase == Phase.PHASE_WAITING
        return False

    def withdraw(self, is_over: Callable[[str], bool]) -> list[str]:
        """The calls that have not begun, of goals that are over. Returns their ids."""
        unbegun = [a for a in self._open() if a.goal and a.phase in UNBEGUN and is_over(a.goal)]
        for action in unbegun:
            self._finish(action, Phase.PHASE_FRUITLESS, "withdrawn, since its goal has ended")
        return [action.id for action in unbegun]

    def _open(self) -> list[Action]:
        request, actions = pb.ListActionsRequest(open=True, page_size=LARGEST_PAGE), []
        while True:
            page = self._gate.page(request)
            actions += [each for each in page.actions if each.on_node and each.name.startswith(PREFIX)]
            if not page.next_page_token:
                return actions
            request.page_token = page.next_page_token

    def _finish(self, action: Action, phase: Phase.ValueType, note: str, **receipt: str) -> None:
        # The user may have denied it meanwhile.
        with suppress(InputError):
            self._gate.finish(pb.FinishActionRequest(id=action.id, phase=phase, note=note, receipt=receipt))


def _as_recorded(action: Action) -> ToolOutcome:
    last = action.history[-1]
    match action.phase:
        case Phase.PHASE_WAITING:
            return ToolOutcome(action=action.id, waiting=True)
        case Phase.PHASE_SUCCEEDED:
            return ToolOutcome(action=action.id, text=action.receipt["answer"], tool=action.receipt["tool"])
        case Phase.PHASE_DENIED:
            text = f"denied by {'the user' if last.by_user else 'the trust policy'}. {last.note}".strip()
        case _:
            text = last.note or UNKNOWN
    return ToolOutcome(action=action.id, text=text, failed=True)
