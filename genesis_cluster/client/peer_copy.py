"""The copy of a repository and its kit that a peer gets. It holds no secret."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from genesis_cluster.base.secrets.known_secrets import KnownSecrets, Value
from genesis_cluster.client.peer_shield import SHORTEST_KEY, PeerShield
from genesis_cluster.client.upload import Upload
from genesis_cluster.core.workspace.difference import changed_paths
from genesis_cluster.core.workspace.environment_bundle import pack
from genesis_cluster.core.workspace.mounts import mount_path
from genesis_cluster.core.workspace.project_secrets import ProjectSecrets, secrets_in_folder
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.core.workspace.variables import passed_variables
from genesis_cluster.errors import InputError
from genesis_cluster.peers.protocol.orders import FOLDER_NAME, ROOTS, shared_variables
from genesis_cluster.v1.goal_pb2 import OnPeer
from genesis_cluster.v1.workspace_pb2 import Environment, Snapshot, Workspace

MOST_NAMED = 100
_KEY_VARIABLE = re.compile(r"(?i).*(key|token|secret|password)")


@dataclass(frozen=True)
class PeerCopy:
    base: Snapshot
    head: Snapshot | None
    kit: Snapshot
    workspace: Workspace
    withheld: list[str]
    """The files, mounts and variables that it lacks, or has without their secrets."""
    read: Callable[[str], bytes]
    known: list[KnownSecrets]

    def on_peer(self) -> OnPeer:
        head = digest(self.head.SerializeToString()) if self.head else ""
        return OnPeer(workspace=self.workspace, head=head, withheld=self.withheld[:MOST_NAMED])

    def redact(self, text: str) -> str:
        for known in self.known:
            text = known.redact(text)
        return text


def copy_for_peer(upload: Upload, targets: Sequence[str] = ()) -> PeerCopy:
    """Call it before the upload is sent, which may change its environment."""
    own = upload.workspace.environment
    sides = [
        Tree(upload.root, upload.snapshot, upload.stored),
        *([upload.change.head] if upload.change else []),
    ]
    secrets = [ProjectSecrets(side, own) for side in sides]
    keys = (Value(*each) for each in os.environ.items() if _KEY_VARIABLE.fullmatch(each[0]))
    known = [
        *(each.known for each in secrets),
        secrets_in_folder(upload.root, sides[0].modes),
        KnownSecrets(key for key in keys if len(key.text) >= SHORTEST_KEY),
    ]
    shield = PeerShield(known, sides)
    copies = [shield.tree(side, each) for side, each in zip(sides, secrets, strict=True)]
    if upload.change:
        _refuse_unseen_changes(sides, copies, {path for each in secrets for path in each.files})
    environment = Environment.FromString(own.SerializeToString())
    packed = pack(environment, ())
    kit = shield.kit(packed)
    environment.kit.snapshot = digest(kit.SerializeToString())
    _make_portable(environment)
    commands = (environment.test_command, environment.setup_command, *environment.services)
    _refuse_secrets("a command of the tests", commands, shield)
    _refuse_secrets("a target", targets, shield)
    outside = (
        name
        for name in upload.settings.mounts
        if not mount_path(name, upload.root).is_relative_to(upload.root)
    )
    variables = (f"${name}" for name in passed_variables(own.variables) if name not in environment.variables)
    read_own = upload.reader()

    def read(name: str) -> bytes:
        if name in shield.contents:
            return shield.contents[name]
        return packed.read(name) if name in packed.sources else read_own(name)

    base, *head = (copy.snapshot for copy in copies)
    workspace = Workspace(
        snapshot=digest(base.SerializeToString()), environment=environment, limits=upload.workspace.limits
    )
    withheld = [*sorted(shield.altered), *packed.too_large, *outside, *sorted(variables)]
    return PeerCopy(base, head[0] if head else None, kit, workspace, withheld, read, known)


def _refuse_unseen_changes(sides: list[Tree], copies: list[Tree], secret_files: set[str]) -> None:
    """The peer's verdict would be taken for one on the whole change."""
    seen = set(changed_paths(*copies))
    for path in changed_paths(*sides):
        dropped = any(
            path in side.modes and path not in copy.modes for side, copy in zip(sides, copies, strict=True)
        )
        if path in secret_files or dropped or path not in seen:
            raise InputError(
                "secret_in_change",
                f"the change to {path} cannot be sent to a peer: "
                "it is a secret's, or a link out of the repository\n"
                "Leave --on out, or take that file out of the change.",
            )


def _refuse_secrets(what: str, texts: Iterable[str], shield: PeerShield) -> None:
    for text in texts:
        if found := shield.secrets_in(text):
            raise InputError(
                "secret_in_command",
                f"{what} holds a secret ({found[0].kind}), which cannot be sent to a peer\n"
                "Leave --on out, or give one without it.",
            )


def _make_portable(environment: Environment) -> None:
    folder, own_root = PurePosixPath(environment.root).name, re.escape(environment.root)
    root = ROOTS + (folder if FOLDER_NAME.fullmatch(folder) else "repository")

    def moved(text: str) -> str:
        return re.sub(rf"{own_root}(?![\w.+@~-])", root, text)

    shared = {name: moved(value) for name, value in shared_variables(environment.variables).items()}
    environment.withheld_variables[:] = sorted(passed_variables(environment.variables).keys() - shared.keys())
    environment.variables.clear()
    environment.variables.update(shared)
    environment.root = root
    environment.test_command = moved(environment.test_command)
    environment.setup_command = moved(environment.setup_command)
    environment.services[:] = list(map(moved, environment.services))
    environment.interpreter = environment.interpreter and "python"
    environment.ClearField("bypassed_virtualenv")
