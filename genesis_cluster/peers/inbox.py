"""Stores what peers send, within their quotas, and knows where each record went."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice
from threading import Lock

from genesis_cluster.base.storage.database import Database, Transaction, scan
from genesis_cluster.base.storage.table import Table
from genesis_cluster.base.telemetry import metrics
from genesis_cluster.faculties.learning.schemas.library import Library
from genesis_cluster.faculties.memory.store import MemoryStore
from genesis_cluster.internal.exchange_pb2 import Delivery, PlaceRequest, ProjectRepositoriesRequest
from genesis_cluster.peers.directory import Directory
from genesis_cluster.peers.protocol.sync import START, Batch, Position
from genesis_cluster.peers.records import Received, received
from genesis_cluster.stored.peers_pb2 import Holding, Intake, Route
from genesis_cluster.v1.memory_pb2 import Memory, Repository
from genesis_cluster.v1.peer_pb2 import Amount

# Each goal matches all schemas, and each dream visits all projects.
MOST_SCHEMAS = 2000
MOST_PROJECTS = 256
STEP = 500


class Inbox:
    """A holding is written before its record and deleted after it, so no crash can orphan a record."""

    def __init__(
        self, database: Database, directory: Directory, memory: MemoryStore, library: Library
    ) -> None:
        self._database = database
        self._directory = directory
        self._memory = memory
        self._library = library
        self._intakes = Table(database, "intakes", Intake)
        self._holdings = database.table("holdings")
        self._lock = Lock()
        self._registry_revisions: dict[str, int] = {}
        """By peer, the one that its routes were last checked against."""

    def intake(self, peer: str) -> Intake:
        return self._intakes.get(peer) or Intake()

    def cursor(self, peer: str) -> Position:
        intake = self.intake(peer)
        return Position(intake.era, intake.number) if intake.number else START

    def furthest(self, peer: str) -> Position:
        intake = self.intake(peer)
        return Position(intake.furthest_era, intake.furthest_number) if intake.furthest_number else START

    def store(self, peer: str, batch: Batch) -> Position:
        """The cursor afterwards. A batch that does not follow on from it is passed over."""
        with self._lock:
            pairing = self._directory.find(peer)
            if pairing.revoked or batch.after != self.cursor(peer):
                return self.cursor(peer)
            if batch.resets:
                self._purge(peer)
                return self._move(peer, START, Counter(), anew=True)
            entries = {peer.encode() + key: record for key, record in batch.entries}
            self._remove(peer, self._held(key for key, record in entries.items() if not record))
            parsed = {key: received(record, peer) for key, record in entries.items() if record}
            routes = self._routes(peer, filter(None, parsed.values()))
            self._remove_misplaced(peer, parsed, routes)
            arrivals, outcomes = self._reserve(peer, pairing.quota, entries, parsed, routes)
            self._deliver(peer, arrivals, [], routes)
            for outcome, count in outcomes.items():
                metrics.PEER_RECORDS.note(count, outcome)
            outcomes["deleted"] = sum(not record for record in entries.values())
            return self._move(peer, batch.end, outcomes)

    def rewind(self, peer: str) -> None:
        """Have everything sent again. What is here stays until the origin says otherwise."""
        with self._lock:
            self._move(peer, START, Counter())

    def rewind_misplaced(self, peers: Iterable[str]) -> list[str]:
        """Those whose memories belong in another project, by what is now known of the repositories here."""
        with self._lock:
            if not (routed := {peer: routes for peer in peers if (routes := self.intake(peer).routes)}):
                return []
            checked = {peer: self._registry_revisions.get(peer, 0) for peer in routed}
            request = ProjectRepositoriesRequest(revision=max(checked.values()))
            revision = self._memory.project_repositories(request).revision
            misplaced = [
                peer
                for peer, routes in routed.items()
                if checked[peer] != revision
                if any(self._route(peer, name, each.repositories) != each for name, each in routes.items())
            ]
            for peer in misplaced:
                self._move(peer, START, Counter())
            self._registry_revisions |= dict.fromkeys(routed, revision)
            return misplaced

    def welcome(self, peer: str) -> None:
        """It has been paired anew, so what was purged is wanted again."""
        if (intake := self.intake(peer)).number and not intake.held.records:
            self.rewind(peer)

    def purge(self, peer: str) -> int:
        with self._lock:
            return self._purge(peer)

    def _purge(self, peer: str) -> int:
        count = 0
        while True:
            with self._database.read() as transaction:
                keys = [key for key, _ in islice(scan(transaction, self._holdings, peer.encode()), STEP)]
            if not keys:
                return count
            self._remove(peer, self._held(keys))
            count += len(keys)

    def _held(self, keys: Iterable[bytes]) -> dict[bytes, Holding]:
        with self._database.read() as transaction:
            return {key: holding for key in keys if (holding := self._holding(transaction, key))}

    def _holding(self, transaction: Transaction, key: bytes) -> Holding | None:
        stored = transaction.get(key, db=self._holdings)
        return Holding.FromString(stored) if stored else None

    def _routes(self, peer: str, arrivals: Iterable[Received]) -> dict[str, Route]:
        told = {arrival.project: arrival.repositories for arrival in arrivals}
        routes: dict[str, Route] = {}
        for name, repositories in told.items():
            routes[name] = self._route(peer, name, repositories, [each.project for each in routes.values()])
        return routes

    def _route(
        self, peer: str, name: str, repositories: Iterable[Repository], promised: Iterable[str] = ()
    ) -> Route:
        request = PlaceRequest(
            name=name, repositories=repositories, held_in=self.intake(peer).projects, promised=promised
        )
        return Route(project=self._memory.place(request).project, repositories=request.repositories)

    def _remove_misplaced(
        self, peer: str, parsed: Mapping[bytes, Received | None], routes: Mapping[str, Route]
    ) -> None:
        """Records that are sent again, and now belong in another project, leave the one that they were in."""
        moves = defaultdict[tuple[str, str], dict[bytes, Holding]](dict)
        for key, holding in self._held(parsed).items():
            if (arrival := parsed[key]) and holding.project:
                sent = (holding.sent_as or holding.project, holding.id) == (
                    arrival.project,
                    arrival.content.id,
                )
                if sent and holding.project != routes[arrival.project].project:
                    moves[holding.project, routes[arrival.project].project][key] = holding
        for (old, new), holdings in moves.items():
            ids = [holding.id for holding in holdings.values()]
            self._memory.deliver(Delivery(origin=peer, project=new, moved_from=old, moved=ids))
            self._remove(peer, holdings)

    def _reserve(
        self,
        peer: str,
        quota: Amount,
        entries: Mapping[bytes, bytes],
        parsed: Mapping[bytes, Received | None],
        routes: Mapping[str, Route],
    ) -> tuple[list[Received], Counter[str]]:
        arrivals, outcomes = [], Counter[str]()
        outcomes["stored"] = len(entries) - len(parsed)
        intake = self.intake(peer)
        with self._database.write() as transaction:
            for key, arrival in parsed.items():
                earlier, holding = self._holding(transaction, key), Holding(bytes=len(entries[key]))
                if arrival:
                    holding.id = arrival.content.id
                    if isinstance(arrival.content, Memory):
                        holding.project = routes[arrival.project].project
                        holding.sent_as = "" if holding.project == arrival.project else arrival.project
                if not arrival or (
                    earlier and (earlier.project, earlier.id) != (holding.project, holding.id)
                ):
                    outcomes["refused"] += 1
                elif not _fits(intake, quota, earlier, holding):
                    outcomes["over_quota"] += 1
                else:
                    _count(intake, earlier, -1)
                    _count(intake, holding, 1)
                    transaction.put(key, holding.SerializeToString(), db=self._holdings)
                    if holding.project and (
                        arrival.project in intake.routes or len(intake.routes) < MOST_PROJECTS
                    ):
                        intake.routes[arrival.project].CopyFrom(routes[arrival.project])
                    arrivals.append(arrival)
                    outcomes["stored"] += 1
            self._intakes.put(peer, intake, transaction)
        return arrivals, outcomes

    def _remove(self, peer: str, holdings: Mapping[bytes, Holding]) -> None:
        self._deliver(peer, [], holdings.values(), {})
        intake = self.intake(peer)
        with self._database.write() as transaction:
            for key, holding in holdings.items():
                transaction.delete(key, db=self._holdings)
                _count(intake, holding, -1)
            if not intake.held.records:
                intake.ClearField("projects")
                intake.ClearField("routes")
            self._intakes.put(peer, intake, transaction)

    def _deliver(
        self, peer: str, arrivals: Iterable[Received], gone: Iterable[Holding], routes: Mapping[str, Route]
    ) -> None:
        deliveries, schemas, withdrawn = defaultdict[str, Delivery](Delivery), [], list[str]()
        for arrival in arrivals:
            route = routes[arrival.project]
            if isinstance(arrival.content, Memory):
                (delivery := deliveries[route.project]).memories.append(arrival.content)
                if not delivery.repositories:
                    delivery.repositories.extend(route.repositories)
            else:
                arrival.content.project = route.project
                schemas.append(arrival.content)
        for holding in gone:
            (deliveries[holding.project].deleted if holding.project else withdrawn).append(holding.id)
        for project, delivery in deliveries.items():
            delivery.origin, delivery.project = peer, project
            self._memory.deliver(delivery)
        if schemas or withdrawn:
            self._library.receive(schemas, withdrawn)

    def _move(self, peer: str, position: Position, outcomes: Counter[str], *, anew: bool = False) -> Position:
        intake = self.intake(peer)
        if anew or position.number > intake.furthest_number:
            intake.furthest_era, intake.furthest_number = position
        intake.era, intake.number = position
        intake.refused += outcomes["refused"]
        intake.over_quota = 0 if position == START else intake.over_quota + outcomes["over_quota"]
        intake.room_made = bool(intake.over_quota) and (intake.room_made or bool(outcomes["deleted"]))
        self._intakes.put(peer, intake)
        return position


def _fits(intake: Intake, quota: Amount, earlier: Holding | None, holding: Holding) -> bool:
    if earlier:
        return (
            holding.bytes <= earlier.bytes or intake.held.bytes + holding.bytes - earlier.bytes <= quota.bytes
        )
    if holding.project:
        room = holding.project in intake.projects or len(intake.projects) < MOST_PROJECTS
    else:
        room = intake.schemas < MOST_SCHEMAS
    return room and intake.held.records < quota.records and intake.held.bytes + holding.bytes <= quota.bytes


def _count(intake: Intake, holding: Holding | None, sign: int) -> None:
    if holding:
        intake.held.records += sign
        intake.held.bytes += sign * holding.bytes
        intake.schemas += sign * (not holding.project)
        if holding.project and holding.project not in intake.projects:
            intake.projects.append(holding.project)
