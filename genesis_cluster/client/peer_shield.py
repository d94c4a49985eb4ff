"""Takes the secrets out of the files that go to a peer: all that a model would not be shown."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import PurePosixPath

from genesis_cluster.base.secrets.known_secrets import KnownSecrets, Value
from genesis_cluster.base.secrets.placeholders import PLACEHOLDER, mask, secrets_in_code
from genesis_cluster.base.secrets.privacy import Secret, find_secrets
from genesis_cluster.base.secrets.secret_files import is_dotenv, is_secret_file
from genesis_cluster.base.secrets.secret_patterns import VENDOR_KEYS
from genesis_cluster.core.workspace.difference import tree_with
from genesis_cluster.core.workspace.environment_bundle import Packed
from genesis_cluster.core.workspace.mounts import is_private
from genesis_cluster.core.workspace.project_secrets import ProjectSecrets
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.peers.protocol.orders import leaves_tree
from genesis_cluster.v1.workspace_pb2 import File, FileMode, FileState, Snapshot

SHORTEST_KEY = 12

_INSTALLED = re.compile(r"(site|bin)/|.*/(node_modules|vendor)/")
# Bundlers keep the project's own code there, with its variables' values written in.
_BUILD_CACHE = re.compile(r".*/node_modules/\.(cache|vite)/")
_QUOTED = re.compile(r"""(?<=["'`])[^\n"'`]{6,512}(?=["'`])""")
_WORDS = re.compile(r"[A-Za-z_-]+")
_READABLE = re.compile(r"[\t\n\r -~]{20,}")
_ISSUED = {*VENDOR_KEYS, "private key"}

Read = Callable[[], bytes]


class PeerShield:
    """Equal secrets get equal placeholders, so most tests that use one still pass."""

    def __init__(self, known: Iterable[KnownSecrets], trees: Sequence[Tree]) -> None:
        self.altered: set[str] = set()
        self.contents: dict[str, bytes] = {}
        """By digest, those that take the place of others."""
        self._known = list(filter(None, known))
        self._placeholders: dict[str, str] = {}
        self._found: dict[str, list[Secret]] = {}
        """By the digest of each of the repository's files."""
        self._values: set[str] = set()
        """Those that are found in one place, and so are secrets in any other string too."""
        self._masked: dict[str, bytes | None] = {}
        for tree in trees:
            for path, file in tree.listed.items():
                if file.mode != FileMode.FILE_MODE_SYMLINK and file.digest not in self._found:
                    self._search(file.digest, _decoded(tree.files[path]))

    def secrets_in(self, text: str) -> list[Secret]:
        return [*self._known_in(text), *(_issued_keys(text) if "\0" in text else secrets_in_code(text))]

    def tree(self, tree: Tree, secrets: ProjectSecrets) -> Tree:
        states = {state.path: state for state in secrets.emptied_files()}
        for path, file in tree.listed.items():
            if file.mode == FileMode.FILE_MODE_SYMLINK:
                if leaves_tree(path, tree.state(path).content):
                    states[path] = FileState(path=path, absent=True)
            elif path not in states and (masked := self._own(file, partial(tree.files.__getitem__, path))):
                states[path] = FileState(path=path, content=masked, mode=file.mode)
        self.altered.update(states)
        self.contents |= {digest(state.content): state.content for state in states.values()}
        return tree_with(tree, list(states.values()))

    def kit(self, packed: Packed) -> Snapshot:
        kit = Snapshot()
        for file in packed.snapshot.files:
            name, read = PurePosixPath(file.path).name, partial(packed.read, file.digest)
            installed, is_link = _INSTALLED.match(file.path), file.mode == FileMode.FILE_MODE_SYMLINK
            if _BUILD_CACHE.match(file.path) or (is_link and leaves_tree(file.path, read())):
                continue
            if is_dotenv(name) or is_private(name) or (not installed and is_secret_file(file.path)):
                self.altered.add(file.path.removeprefix("root/"))
            elif not is_link and (masked := (self._installed if installed else self._own)(file, read)):
                self.altered.add(file.path.removeprefix("root/"))
                self.contents[digest(masked)] = masked
                kit.files.add(path=file.path, digest=digest(masked), mode=file.mode, size=len(masked))
            else:
                kit.files.append(file)
        return kit

    def _search(self, name: str, text: str) -> None:
        found = self._found[name] = self.secrets_in(text)
        values = (text[secret.start : secret.end] for secret in found)
        # A plain word is also a key of some dictionary, or a column.
        self._values.update(value for value in values if not _WORDS.fullmatch(value))

    def _own(self, file: File, read: Read) -> bytes | None:
        """A file of the project's, or None if it holds no secret."""
        if file.digest not in self._masked:
            text = _decoded(read())
            if file.digest not in self._found:
                self._search(file.digest, text)
            strings = _QUOTED.finditer(text) if self._values and "\0" not in text else ()
            repeated = (Secret("value of code", *each.span()) for each in strings if each[0] in self._values)
            self._masked[file.digest] = self._without(text, [*self._found[file.digest], *repeated])
        return self._masked[file.digest]

    def _installed(self, file: File, read: Read) -> bytes | None:
        """Packages are public, and need the keys that they come with. But the project may be among them."""
        if file.digest in self._found:
            return self._own(file, read)
        text = _decoded(read()) if self._known else ""
        return self._without(text, [s for s in self._known_in(text) if _is_key(text[s.start : s.end])])

    def _known_in(self, text: str) -> list[Secret]:
        return [secret for known in self._known for secret in known.in_code(text)]

    def _without(self, text: str, secrets: list[Secret]) -> bytes | None:
        masked, values = mask(text, secrets, b"")

        def numbered(found: re.Match[str]) -> str:
            """A number, since the peer could try guesses against a hash."""
            if found[0] not in values:
                return found[0]
            return self._placeholders.setdefault(values[found[0]], f"REDACTED_{len(self._placeholders):012}")

        return PLACEHOLDER.sub(numbered, masked).encode(errors="surrogateescape") if values else None


def _decoded(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def _is_key(value: str) -> bool:
    """Not a setting such as `django.contrib.auth`, which a package has every reason to spell out."""
    return len(value) >= SHORTEST_KEY and Value("", value).is_credential


def _issued_keys(binary: str) -> Iterator[Secret]:
    """A placeholder damages such a file, so only what is certainly a key gets one."""
    for run in _READABLE.finditer(binary):
        for secret in find_secrets(run[0], by_entropy=False):
            # A rule that begins earlier may have given it another name.
            inner = find_secrets(run[0][secret.start : secret.end], by_entropy=False)
            if any(each.kind in _ISSUED for each in (secret, *inner)):
                yield Secret(secret.kind, run.start() + secret.start, run.start() + secret.end)
