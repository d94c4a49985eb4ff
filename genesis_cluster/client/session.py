"""What all parts of a client share: the home, the settings, the caller and the way to the node."""

from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Generic, TypeVar

from genesis_cluster.base.home import Home, StrPath
from genesis_cluster.client.project import Caller
from genesis_cluster.config import Settings, load_settings

if TYPE_CHECKING:
    from genesis_cluster.client.connection import Connection
    from genesis_cluster.client.local.goals import LocalGoals

T = TypeVar("T")


class Lazy(Generic[T]):
    """Made once, when first needed, for all threads and all copies of a client."""

    def __init__(self, make: Callable[[], T]) -> None:
        self.made: T | None = None
        self._make = make
        self._making = Lock()

    def get(self) -> T:
        with self._making:
            if self.made is None:
                self.made = self._make()
            return self.made


class Session:
    def __init__(
        self,
        home: StrPath | None = None,
        settings: Settings | None = None,
        notify: Callable[[str], None] = lambda message: None,
        *,
        starts_node: bool = True,
    ) -> None:
        """By default the home is `$GENESIS_HOME` and the settings are its own. `notify` gets progress."""
        self.home = Home(Path(home).expanduser().resolve()) if home else Home.from_environment()
        self.settings = destination = settings or load_settings(self.home)
        self.caller = Caller(notify)
        self._notify = notify

        def connect() -> "Connection":
            from genesis_cluster.client.connection import Connection

            return Connection(self.home, destination, notify, starts_node)

        def open_store() -> "LocalGoals":
            from genesis_cluster.client.local.goals import LocalGoals

            return LocalGoals(self.home, destination.for_node(), starts_node)

        self._destination = destination
        self._connection = Lazy(connect)
        self._local = Lazy(open_store)

    @property
    def connection(self) -> "Connection":
        """gRPC is imported when this is first used."""
        return self._connection.get()

    def close(self) -> None:
        """Disconnect. Goals go on."""
        if connection := self._connection.made:
            connection.close()
