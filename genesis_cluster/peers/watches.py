"""Watches peers' links, and keeps what became of them for the channels to pass on."""

import logging
import math
import time
from collections.abc import Mapping

from genesis_cluster.base.ids import new_id
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.table import Table
from genesis_cluster.errors import InputError
from genesis_cluster.peers.directory import Directory
from genesis_cluster.peers.protocol.watching import Silences
from genesis_cluster.stored.peers_pb2 import Pairing
from genesis_cluster.v1.peer_pb2 import ListPeerEventsResponse, PeerEvent

log = logging.getLogger(__name__)

EVENTS_KEPT = 200
_LATEST = "latest"


class Watches:
    def __init__(self, database: Database, directory: Directory) -> None:
        self._directory = directory
        self._events = Table(database, "events", ListPeerEventsResponse)
        self._silences = Silences()

    def set(self, pairing: Pairing, seconds: float) -> None:
        """On a pairing that is being changed. Zero ends the watch."""
        if not 0 <= seconds < math.inf:
            raise InputError("bad_request", f"a peer cannot be away for {seconds} s\nGive a positive number.")
        if seconds:
            pairing.watch.seconds = seconds
        else:
            pairing.ClearField("watch")
        self._silences.forget(pairing.id)

    def events(self) -> ListPeerEventsResponse:
        return self._events.get(_LATEST) or ListPeerEventsResponse()

    def look(self, problems: Mapping[str, str | None]) -> None:
        """By peer: why it is away, or None if it is connected."""
        for pairing in self._directory.paired():
            if pairing.HasField("watch") and pairing.id in problems:
                problem, now = problems[pairing.id], time.monotonic()
                silent = self._silences.is_silent(
                    pairing.id, pairing.watch, connected=problem is None, now=now
                )
                if silent != pairing.watch.silent:
                    self._note(
                        PeerEvent(peer=pairing.id, name=pairing.name, silent=silent, problem=problem or "")
                    )

    def _note(self, event: PeerEvent) -> None:
        event.id = new_id()
        event.time.GetCurrentTime()
        with self._directory.changing(event.peer) as pairing:
            if not pairing.HasField("watch"):
                return
            pairing.watch.silent, earlier = event.silent, self.events().events
            # First, since after a crash it is better told twice than never.
            self._events.put(_LATEST, ListPeerEventsResponse(events=[event, *earlier][:EVENTS_KEPT]))
        log.warning("peer %s %s", event.peer, f"is silent: {event.problem}" if event.silent else "is back")
