"""The model that config.toml names, and the way back from the last change to it."""

from threading import Lock

from genesis_cluster.base.home import Home
from genesis_cluster.config import save_setting, saved_setting
from genesis_cluster.core.models.spec import parse_spec
from genesis_cluster.errors import Conflict


class SavedModel:
    def __init__(self, home: Home) -> None:
        self.replaced: list[str] = []
        """The models that it named earlier, which no catalogue may list."""
        self._home = home
        self._last: tuple[bytes | None, bytes | None] | None = None
        """The file before and after."""
        self._lock = Lock()

    def get(self) -> str:
        """Whatever GENESIS_MODEL says."""
        return str(saved_setting(self._home, "model") or "embedded")

    def set(self, spec: str) -> None:
        with self._lock:
            before, earlier = self._content(), self.get()
            save_setting(self._home, "model", str(parse_spec(spec)))
            self._last = before, self._content()
            self.replaced.append(earlier)

    def undo(self) -> None:
        with self._lock:
            if not self._last or self._last[1] != self._content():
                raise Conflict(
                    "conflict", "config.toml has changed since, so it was left alone\nChoose the model again."
                )
            if (before := self._last[0]) is None:
                self._home.config.unlink()
            else:
                self._home.write_private(self._home.config, before.decode())
            self._last = None

    def _content(self) -> bytes | None:
        return self._home.config.read_bytes() if self._home.config.exists() else None
