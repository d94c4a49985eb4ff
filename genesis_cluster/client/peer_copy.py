"""The copy of a repository and its kit that a peer gets. It holds no secret."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

from genesis_cluster.base.secrets.known_secrets import KnownSecrets, Value
from genesis_cluster.base.secrets.privacy import Secret, find_secrets, merged
from genesis_cluster.base.secrets.secret_files import is_dotenv, is_secret_file
from genesis_cluster.base.secrets.secret_patterns import VENDOR_KEYS
from genesis_cluster.client.upload import Upload
from genesis_cluster.core.workspace.difference import changed_paths, tree_with
from genesis_cluster.core.workspace.environment_bundle import pack
from genesis_cluster.core.workspace.mounts import is_private, mount_path
from genesis_cluster.core.workspace.project_secrets import WITHHELD, ProjectSecrets, secrets_in_folder
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.core.workspace.variables import passed_variables
from genesis_cluster.errors import InputError
from genesis_cluster.peers.protocol.orders import FOLDER_NAME, ROOTS, leaves_tree, shared_variables
from genesis_cluster.v1.goal_pb2 import OnPeer
from genesis_cluster.v1.workspace_pb2 import Environment, File, FileMode, FileState, Snapshot, Workspace

MOST_NAMED = 100
# A password that is only written in the code may be a test's, and the test may need it. An issued key is not.
_ISSUED = {*VENDOR_KEYS, "private key"} - {"JSON Web Token (JWT)"}
_KEY_VARIABLE = re.compile(r"(?i).*(key|token|secret|password)")
_SHORTEST_KEY = 12
_INSTALLED = re.compile(r"(site|bin)/|.*/(node_modules|vendor)/")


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


def copy_for_peer(upload: Upload) -> PeerCopy:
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
        KnownSecrets(key for key in keys if len(key.text) >= _SHORTEST_KEY),
    ]
    shield = _Shield(known)
    copies = [shield.tree(side, each) for side, each in zip(sides, secrets, strict=True)]
    if upload.change:
        _refuse_unseen_changes(sides, copies, {path for each in secrets for path in each.files})
    environment = Environment.FromString(own.SerializeToString())
    packed = pack(environment, ())
    kit = shield.kit(packed.snapshot, packed.read)
    environment.kit.snapshot = digest(kit.SerializeToString())
    _make_portable(environment, shield)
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


class _Shield:
    def __init__(self, known: Iterable[KnownSecrets]) -> None:
        self.altered: set[str] = set()
        self.contents: dict[str, bytes] = {}
        """By digest, those that take the place of others."""
        self._known = list(filter(None, known))
        self._numbers: dict[str, int] = {}
        self._masked: dict[str, bytes | None] = {}

    def tree(self, tree: Tree, secrets: ProjectSecrets) -> Tree:
        states = {state.path: state for state in secrets.emptied_files()}
        for path, file in tree.listed.items():
            if file.mode == FileMode.FILE_MODE_SYMLINK:
                if leaves_tree(path, tree.state(path).content):
                    states[path] = FileState(path=path, absent=True)
            elif path not in states and (masked := self._mask(file, partial(tree.files.__getitem__, path))):
                states[path] = FileState(path=path, content=masked, mode=file.mode)
        self.altered.update(states)
        self.contents |= {digest(state.content): state.content for state in states.values()}
        return tree_with(tree, list(states.values()))

    def kit(self, packed: Snapshot, read: Callable[[str], bytes]) -> Snapshot:
        """Installed packages are public, and may need the keys in their own files."""
        kit = Snapshot()
        for file in packed.files:
            path = PurePosixPath(file.path)
            installed = _INSTALLED.match(file.path)
            is_link = file.mode == FileMode.FILE_MODE_SYMLINK
            if is_link and leaves_tree(file.path, read(file.digest)):
                continue
            if is_dotenv(path.name) or is_private(path.name) or (not installed and is_secret_file(file.path)):
                self.altered.add(file.path.removeprefix("root/"))
            elif not (installed or is_link) and (masked := self._mask(file, partial(read, file.digest))):
                self.altered.add(file.path.removeprefix("root/"))
                self.contents[digest(masked)] = masked
                kit.files.add(path=file.path, digest=digest(masked), mode=file.mode, size=len(masked))
            else:
                kit.files.append(file)
        return kit

    def values_in(self, text: str) -> list[Secret]:
        return [secret for known in self._known for secret in known.in_code(text)]

    def _mask(self, file: File, read: Callable[[], bytes]) -> bytes | None:
        """None if it holds no secret. Equal secrets stay equal, and lines keep their numbers."""
        if file.digest not in self._masked:
            text = read().decode(errors="surrogateescape")
            recognised = () if "\0" in text else find_secrets(text, by_entropy=False)
            parts, position = [], 0
            for secret in merged(
                [*self.values_in(text), *(each for each in recognised if _is_issued(each, text))]
            ):
                found = text[secret.start : secret.end]
                number = self._numbers.setdefault(found, len(self._numbers) + 1)
                parts += [text[position : secret.start], f"{WITHHELD}_{number}", "\n" * found.count("\n")]
                position = secret.end
            masked = "".join([*parts, text[position:]]).encode(errors="surrogateescape")
            self._masked[file.digest] = masked if parts else None
        return self._masked[file.digest]


def _is_issued(secret: Secret, text: str) -> bool:
    """Also where a rule that begins earlier has given it another name."""
    inner = find_secrets(text[secret.start : secret.end], by_entropy=False)
    return any(each.kind in _ISSUED for each in (secret, *inner))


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


def _make_portable(environment: Environment, shield: _Shield) -> None:
    folder, own_root = PurePosixPath(environment.root).name, re.escape(environment.root)
    root = ROOTS + (folder if FOLDER_NAME.fullmatch(folder) else "repository")

    def moved(text: str) -> str:
        return re.sub(rf"{own_root}(?![\w.+@~-])", root, text)

    for command in (environment.test_command, environment.setup_command, *environment.services):
        if found := [*shield.values_in(command), *find_secrets(command, by_entropy=False)]:
            raise InputError(
                "secret_in_command",
                f"a command of the tests holds a secret ({found[0].kind}), which cannot be sent to a peer\n"
                "Leave --on out, or give a command without it.",
            )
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
