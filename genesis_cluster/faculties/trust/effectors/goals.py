"""Starting a goal on a repository as it is when the action is approved."""

import os

from pydantic import Field

from genesis_cluster.errors import InputError
from genesis_cluster.faculties.trust.effectors.effector import Effector, Place, Receipt
from genesis_cluster.v1.trust_pb2 import Realm, Risk

SHOWN_CHARACTERS = 200


class Solve(Effector):
    """Start a goal. Its patch is not applied."""

    name, realm, risk = "solve", Realm.REALM_SANDBOX, Risk.RISK_MEDIUM
    repo: str = Field(pattern=r"^/[^\x00]*$")
    description: str = ""
    test: str = ""

    def summary(self) -> str:
        headline = self.description.strip().partition("\n")[0][:SHOWN_CHARACTERS]
        return f"start a goal: {headline or 'make the tests pass'} ({self.repo})"

    def check(self, place: Place) -> None:
        if not os.path.isdir(self.repo):
            raise InputError("no_repo", f"{self.repo} is not a folder\nName the project's folder.")

    def perform(self, place: Place) -> Receipt:
        goal = place.solve(self.description, self.repo, self.test or None)
        return {"goal": goal.id, "result": f"started goal {goal.id}"}

    def verify(self, place: Place, receipt: Receipt) -> bool:
        # The node answers only once the goal is on disk.
        return bool(receipt["goal"])
