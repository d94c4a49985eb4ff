"""Approvals, the audit trail and permissions."""

from collections.abc import Sequence
from typing import Literal

from genesis_cluster.errors import Conflict, InputError
from genesis_cluster.faculties.trust.effectors.effector import Effector
from genesis_cluster.frontends.cli.output import document_of
from genesis_cluster.frontends.dashboard.calls import Area, Document, changes
from genesis_cluster.frontends.dashboard.paging import PAGE, Cursor, page_of
from genesis_cluster.v1.trust_pb2 import Action, Level, ListActionsRequest, Permission, Phase, Realm

LevelName = Literal["unspecified", "supervised", "assisted", "autonomous", "full"]


class Actions(Area):
    def waiting(self) -> list[Action]:
        return [
            each for each in self.client.actions.audit(only_open=True) if each.phase == Phase.PHASE_WAITING
        ]

    def pulse(self) -> Document:
        """What every view shows."""
        return {"waiting": len(self.waiting()), "notice": self.context.notice}

    def audit(self, after: Cursor = "") -> Document:
        def fetch(token: str) -> tuple[Sequence[Action], str]:
            request = ListActionsRequest(page_size=PAGE, page_token=token)
            page = self.client.connection.ask(lambda node: node.trust.ListActions, request)
            return page.actions, page.next_page_token

        actions, following = page_of(fetch, after)
        rows = [document_of(each) | {"reversible": self._is_reversible(each)} for each in actions]
        return {"actions": rows, "next": following}

    def permissions(self) -> list[Permission]:
        return self.client.actions.permissions()

    @changes
    def approve(self, id: str) -> None:
        action = self.client.actions.approve(id)
        if action.phase in (Phase.PHASE_FAILED, Phase.PHASE_FRUITLESS, Phase.PHASE_DENIED):
            raise Conflict("not_done", f"could not {action.summary}\n{action.history[-1].note}")

    @changes
    def deny(self, id: str) -> None:
        self.client.actions.deny(id)

    @changes
    def roll_back(self, id: str) -> None:
        self.client.actions.roll_back(id)

    @changes
    def permit(self, realm: str, level: LevelName = "unspecified", allowed: bool | None = None) -> Permission:
        if not (known := dict(Realm.items()).get(f"REALM_{realm.upper()}")):
            raise InputError("bad_request", f"{realm[:40]!r} is not a realm\n`genesis trust` lists them.")
        return self.client.actions.permit(known, level=Level.Value(f"LEVEL_{level.upper()}"), allowed=allowed)

    def _is_reversible(self, action: Action) -> bool:
        effector = self.client.actions.effectors.get(action.name)
        can_roll_back = effector is not None and effector.roll_back is not Effector.roll_back
        return can_roll_back and action.phase == Phase.PHASE_SUCCEEDED
