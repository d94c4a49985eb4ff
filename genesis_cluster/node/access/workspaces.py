"""Keeps the node's files out of a workspace that a caller below `admin` sends.

The root is only where the snapshot appears in the sandbox, and nothing of the node's is read there. Commands,
services and hidden tests run inside the sandbox. What is left is dealt with here.
"""

import os

from genesis_cluster.core.workspace.outward_links import outward_links
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.core.workspace.trees import check_snapshot
from genesis_cluster.node.access.caller import Caller
from genesis_cluster.node.access.roles import ADMIN, needs_role, refuse_other_fields
from genesis_cluster.v1.workspace_pb2 import Isolation, Snapshot, Workspace

OPEN_FIELDS = """
    root test_command setup_command services interpreter mounts concealed import_paths variables fingerprint
    kit bypassed_virtualenv withheld_paths withheld_variables git
"""
# It names a folder that is mounted for Go's prebuild, which does without.
MOUNTING_VARIABLES = ("GENESIS_GO_CACHE",)


def confine_workspace(caller: Caller, workspace: Workspace) -> None:
    environment, kit, token = workspace.environment, workspace.environment.kit, caller.token
    refuse_other_fields(token, environment, OPEN_FIELDS)
    in_kit = {os.path.join(environment.root, path) for path in (*kit.outputs, *kit.virtualenvs)}
    if mounts := [path for path in environment.mounts if path not in in_kit]:
        advice = "Take it out of the setting `mounts`. Ignored files in the repository are sent in the kit."
        raise needs_role(ADMIN, token, f"mounting the node's {mounts[0][:200]}", advice)
    if environment.interpreter and not environment.HasField("kit"):
        raise needs_role(ADMIN, token, "naming an interpreter on the node", "Send a kit.")
    if environment.HasField("kit"):
        # The node compiles a kit's packages and mounts its secret files, and would follow a link for both.
        listing = caller.node.records.load(Snapshot, kit.snapshot)
        check_snapshot(listing)
        if links := outward_links(listing, caller.node.records.blobs):
            what = f"a link that leads out of the kit, as {links[0][:200]} does,"
            raise needs_role(ADMIN, token, what, "Remove the link, or put its target in its place.")
    # Compiled code is kept under the fingerprint, and one caller's must not reach another's tests.
    environment.fingerprint = digest(f"{caller.token_hash} {environment.fingerprint}".encode())
    environment.ClearField("mounts")
    environment.ClearField("concealed")
    for name in MOUNTING_VARIABLES:
        environment.variables.pop(name, None)
    # Landlock shows the names of the node's files and processes, so it is used only where nothing else works.
    if workspace.limits.isolation == Isolation.ISOLATION_LANDLOCK:
        workspace.limits.isolation = Isolation.ISOLATION_AUTO
