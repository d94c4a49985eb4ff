"""The effector that puts a version in use, and takes it back."""

from genesis_cluster.base.home import Home
from genesis_cluster.errors import Conflict, EnvironmentFault
from genesis_cluster.faculties.improvement.startup_audit import record_withdrawal
from genesis_cluster.faculties.improvement.versions import Versions
from genesis_cluster.faculties.trust.effectors.effector import Effector, Place, Receipt
from genesis_cluster.node.launcher import reload_node
from genesis_cluster.node.placement import placement_of
from genesis_cluster.stored.version_pb2 import Version
from genesis_cluster.v1.trust_pb2 import Realm, Risk


class InstallVersion(Effector):
    """Run on a version that `genesis self improve` has checked. It always waits for approval."""

    name, realm, risk = "install_version", Realm.REALM_SELF, Risk.RISK_HIGH
    goal: str

    def summary(self) -> str:
        return f"install version {self.goal} of Genesis"

    def check(self, place: Place) -> None:
        if placement_of(place.home).address:
            raise Conflict("not_here", "versions are not used on a cluster\nRun `genesis down` first.")
        # A prefix could come to mean another version between the approval and now.
        if Versions(place.home).installable(self.goal).id != self.goal:
            raise Conflict("not_installable", f"{self.goal} is only the start of an id\nGive all of it.")

    def perform(self, place: Place) -> Receipt:
        versions = Versions(place.home)
        reload_node(
            place.home, lambda: versions.mark(versions.installable(self.goal), Version.FATE_INSTALLED)
        )
        if (version := versions.find(self.goal)).fate != Version.FATE_INSTALLED:
            raise EnvironmentFault("unhealthy", f"it {version.note}\nGenesis runs as it did before.")
        return {"version": self.goal, "result": "Genesis now runs on it. To go back: genesis self rollback"}

    def verify(self, place: Place, receipt: Receipt) -> bool:
        current = Versions(place.home).current()
        return current is not None and current.id == self.goal

    def roll_back(self, place: Place, receipt: Receipt) -> None:
        withdraw(place.home, self.goal, audited=True)


def withdraw(home: Home, version_id: str, *, audited: bool) -> None:
    """`audited` says that the caller tells the gate."""
    versions = Versions(home)

    def go_back() -> None:
        current = versions.current()
        if current is None or current.id != version_id:
            raise Conflict(
                "not_in_use",
                f"version {version_id} is not the one in use\n"
                "`genesis self rollback` goes back one version at a time.",
            )
        versions.mark(current, Version.FATE_WITHDRAWN, "was rolled back by you")
        if not audited:
            record_withdrawal(home, version_id, f"version {version_id} {current.note}")

    reload_node(home, go_back)
