"""All that the channels remember. It is one file, so an event and its notices are stored both or neither."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from pydantic import BaseModel, ValidationError

from genesis_cluster.base.home import Home
from genesis_cluster.frontends.channels.notice import Notice

log = logging.getLogger(__name__)


class Mark(BaseModel):
    created: float
    stage: str


class Trail(BaseModel):
    """How far a list of goals or actions has been read."""

    horizon: float = 0
    """Whatever was created before this has been seen."""
    marks: dict[str, Mark] = {}
    """By id: those that are unfinished, or newer than the horizon."""


class Parcel(BaseModel):
    notice: Notice
    queued: float
    attempts: int = 0


class Bookmark(BaseModel):
    folder: str = ""
    """With its account and UIDVALIDITY. The numbers below mean nothing in another."""
    first_new: int = 0
    """Of the messages that were there before this one, only the unread are triaged."""
    last: int = 0


class Entries(BaseModel):
    since: float | None = None
    """When the channels were turned on. What had ended by then is no news."""
    goals: Trail = Trail()
    actions: Trail = Trail()
    peer_events: list[str] = []
    """The ids of those that have been seen, of all that the node still keeps."""
    outboxes: dict[str, list[Parcel]] = {}
    """By destination."""
    updates: list[int] = []
    """The latest from Telegram that were taken up."""
    bookmark: Bookmark = Bookmark()
    troubles: dict[str, str] = {}
    """By job, until it next succeeds."""
    latest: dict[str, str] = {}
    """By job: the last thing that it did, in words."""


class Ledger:
    """One process at a time may edit it: the background client, or a command while that is stopped."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._path = home.path / "channels.json"
        self._lock = Lock()
        self.entries = Entries()
        """To be read only. An edit replaces it."""
        try:
            self.entries = Entries.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            pass
        except ValidationError:
            log.warning("%s is damaged, so the channels start afresh", self._path)

    @contextmanager
    def edit(self) -> Iterator[Entries]:
        """The changes are on disk when the block ends. If it raises, there are none."""
        with self._lock:
            draft = self.entries.model_copy(deep=True)
            yield draft
            if draft != self.entries:
                self._home.write_private(self._path, draft.model_dump_json())
            self.entries = draft
