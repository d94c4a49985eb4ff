"""Each side of an open link pulls the other's sequence, one batch at a time."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, cast

from pydantic import TypeAdapter

from genesis_cluster.peers.protocol.encoding import LONGEST_ARRAY, Bytes16, Number, Shape, Signature, pack
from genesis_cluster.peers.protocol.identity import Identity, verify

BATCH_ENTRIES = LONGEST_ARRAY
BATCH_BYTES = 1 << 20


class Position(NamedTuple):
    era: bytes
    """Each run of the origin has a new one, so a restored copy cannot repeat a position."""
    number: int


START = Position(bytes(16), 0)

Entry = tuple[bytes, bytes]
"""A key, and the record that it now stands for. An empty record is a deletion."""


@dataclass(frozen=True)
class Batch:
    after: Position
    end: Position
    entries: tuple[Entry, ...] = ()

    @property
    def resets(self) -> bool:
        """The origin never was at `after`, so the reader must drop what it has and begin again."""
        return self.end == START


@dataclass(frozen=True)
class Send:
    frame: bytes


@dataclass(frozen=True)
class Read:
    """Answer with `Session.read`."""

    after: Position
    furthest: Position = START
    """If the reader has gone back, where it had been. The origin must have been there too."""


@dataclass(frozen=True)
class Store:
    """Answer with `Session.want`."""

    batch: Batch


@dataclass(frozen=True)
class Refresh:
    """Bring the sequence up to date with the stores, and answer with `Session.refreshed`."""

    ticket: int


Command = Send | Read | Store | Refresh
PING = pack("ping")

_Position = tuple[Bytes16, Number]
_FRAME: Shape[tuple[object, ...]] = Shape(
    "frame",
    TypeAdapter(
        tuple[Literal["want"], _Position]
        | tuple[Literal["want"], _Position, _Position]
        | tuple[Literal["batch"], bytes, Signature]
        | tuple[Literal["ask", "level"], Number]
        | tuple[Literal["ping"]]
    ),
)
_BATCH = Shape("batch", TypeAdapter(tuple[_Position, _Position, tuple[tuple[Bytes16, bytes], ...]]))


class Session:
    """Each method takes an event and returns commands. Run them all before the next event."""

    def __init__(self, identity: Identity, their_key: bytes) -> None:
        self._identity = identity
        self._their_key = their_key
        self._wanted: Read | None = None
        """Where they are, unless a batch is on its way to them."""
        self._wish: Position | None = None
        """What they were last asked for, until its batch has come."""
        self._caught_up = False
        self._owed = 0
        self._answered = 0

    def want(self, cursor: Position, furthest: Position = START) -> list[Command]:
        """All up to `cursor` is stored. The wish stands until there is something after it."""
        # Said twice, it would be answered twice, and so would each wish after it.
        standing, self._wish = self._wish, cursor
        positions = [cursor, furthest] if furthest.number > cursor.number else [cursor]
        return [] if standing == cursor else [Send(pack("want", *positions))]

    def receive(self, frame: bytes) -> list[Command]:
        match _FRAME.read(frame):
            case ("want", *positions):
                self._wanted = Read(*map(Position._make, cast(list[Position], positions)))
                return self.changed()
            case ("batch", bytes(body), bytes(signature)):
                verify(self._their_key, signature, "batch", body)
                after, end, entries = _BATCH.read(body)
                if after == self._wish:
                    self._wish = None
                return [Store(Batch(Position(*after), Position(*end), entries))]
            case ("ask", int(ticket)):
                return [Refresh(ticket)]
            case ("level", int(ticket)):
                self._answered = max(self._answered, ticket)
        return []

    def changed(self) -> list[Command]:
        """This instance's sequence may have grown."""
        self._caught_up = False
        return [self._wanted] if self._wanted else []

    def read(self, batch: Batch | None) -> list[Command]:
        if batch:
            self._wanted = None
            body = pack(batch.after, batch.end, batch.entries)
            return [Send(pack("batch", body, self._identity.sign("batch", body)))]
        self._caught_up = True
        ticket, self._owed = self._owed, 0
        return [Send(pack("level", ticket))] if ticket else []

    def refreshed(self, ticket: int) -> list[Command]:
        self._owed = ticket
        return self.changed()

    def ask(self, ticket: int) -> list[Command]:
        """Tickets rise from 1. The sequence has just been refreshed."""
        return [Send(pack("ask", ticket)), *self.changed()]

    def is_level(self, ticket: int) -> bool:
        """Each side has stored all that the other had when this ticket was asked."""
        return self._caught_up and self._answered >= ticket
