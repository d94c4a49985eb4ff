"""Which helpers a test uses, by following the names that it and they mention."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def reached(
    names: Iterable[str],
    scopes: Sequence[Mapping[str, Sequence[Node]]],
    mentioned: Callable[[Node], Iterable[str]],
    known: Iterable[Node] = (),
) -> list[Node]:
    """The `known` nodes, which are not followed, then the helpers with these names and those they lead to."""
    used = dict.fromkeys(known)
    pending, seen = list(names), set[str]()
    while pending:
        if (name := pending.pop()) not in seen:
            seen.add(name)
            for node in (node for scope in scopes for node in scope.get(name, ()) if node not in used):
                used[node] = None
                pending += mentioned(node)
    return list(used)
