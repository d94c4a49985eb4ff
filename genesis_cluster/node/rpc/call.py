"""A call's context as the services get it: it knows who asked, and ends when their token is revoked."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast
from urllib.parse import unquote

from grpc import ServicerContext

from genesis_cluster.node.access.roles import bad_token

T = TypeVar("T")

_LOOPBACK = ("ipv4:127.", "ipv6:[::1]", "ipv6:[::ffff:127.")


class Call:
    def __init__(
        self, context: ServicerContext, asked_by: str, is_valid: Callable[[], bool] = lambda: True
    ) -> None:
        self.asked_by = asked_by
        self._context = context
        self._is_valid = is_valid

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    @property
    def is_local(self) -> bool:
        return unquote(self._context.peer()).startswith(_LOOPBACK)

    def is_active(self) -> bool:
        """A stream asks this while it waits, so even a silent one ends."""
        return self._context.is_active() and self._is_valid()

    def refuse_if_revoked(self) -> None:
        if not self._is_valid():
            raise bad_token()

    def until_revoked(self, messages: Iterable[T]) -> Iterator[T]:
        for message in messages:
            self.refuse_if_revoked()
            yield message
        self.refuse_if_revoked()


def asker(context: ServicerContext) -> str:
    """The name of the caller's token, or "owner"."""
    return cast(Call, context).asked_by
