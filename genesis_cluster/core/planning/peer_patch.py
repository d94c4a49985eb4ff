"""From a peer's patch to its copy of the repository, to the same change to the real files."""

import re

from genesis_cluster.base.secrets.placeholders import PLACEHOLDER
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import InputError
from genesis_cluster.v1.workspace_pb2 import Changes

_PARTS = re.compile(f"({PLACEHOLDER.pattern})")


def with_secrets_restored(changes: Changes, real: Tree) -> Changes:
    """A placeholder is turned back only in a file that had it."""
    restored = Changes()
    for before, after in zip(changes.before, changes.after, strict=True):
        own = real.state(before.path)
        values = _values(_decoded(before.content), _decoded(own.content))
        parts = _PARTS.split(_decoded(after.content))
        if values is None or own.absent != before.absent or not values.keys() >= set(parts[1::2]):
            raise InputError("bad_patch", f"it changes or copies a secret, in {after.path}")
        parts[1::2] = [values[name] for name in parts[1::2]]
        restored.before.append(own)
        restored.after.append(after)
        restored.after[-1].content = "".join(parts).encode(errors="surrogateescape")
    return restored


def _values(shown: str, real: str) -> dict[str, str] | None:
    """What each placeholder stands for. None unless that is all in which the two differ."""
    first, *parts = _PARTS.split(shown)
    values: dict[str, str] = {}
    rebuilt, place = [first], len(first)
    for number in range(0, len(parts), 2):
        name, following = parts[number : number + 2]
        is_last = number + 2 == len(parts)
        end = len(real) - len(following) if is_last else real.find(following, place + 1)
        rebuilt += [values.setdefault(name, real[place:end]), following]
        place = end + len(following)
    return values if "".join(rebuilt) == real else None


def _decoded(content: bytes) -> str:
    return content.decode(errors="surrogateescape")
