"""Pairs two machines, syncs them and rotates their keys, and says what must hold between them."""

from contextlib import suppress
from functools import partial
from itertools import permutations

from benchmarks.simulation.machine import Machine
from benchmarks.simulation.memories import PROJECTS, SHARED, Key, MemoryUser, brief, texts_from
from benchmarks.simulation.scheduler import scheduler
from genesis_cluster.errors import GenesisError
from genesis_cluster.v1.peer_pb2 import InviteRequest, JoinRequest, SyncRequest

PORT = 7444


class Sharing:
    def __init__(self, first: MemoryUser, second: MemoryUser) -> None:
        self._users = (first, second)
        self._random = scheduler.stream("sharing")
        self._ids: dict[Machine, str] = {}
        """Once they are paired."""

    def pair(self) -> dict[Machine, str]:
        """Until it works. Gives their ids."""
        inviter, joiner = (user.machine for user in self._users)
        while not self._ids:
            try:
                request = InviteRequest(listen=f"{inviter.name}:{PORT}")
                invitation = JoinRequest(invite=inviter.call(lambda node: node.peers.invite(request)).invite)  # noqa: B023
                joined = joiner.call(
                    lambda node: (node.peers.join(invitation).id, node.peers.overview().id),  # noqa: B023
                    "invite_refused",
                    "peer_unreachable",
                )
                self._ids = dict(zip((inviter, joiner), joined, strict=True))
                scheduler.note(f"{joiner.name} has joined {inviter.name}")
            except GenesisError as error:
                scheduler.note(f"not paired yet: {error.code}")
                scheduler.pause(0.3 + self._random.random())
        return self._ids

    def act(self) -> None:
        if self._ids:
            here, there = self._random.sample(self._users, 2)
            with suppress(GenesisError):
                if self._random.random() < 0.15:
                    scheduler.note(f"{here.machine.name} is to rotate its key")
                    here.machine.call(lambda node: node.peers.rotate())
                else:
                    self._sync(here, there)

    def outstanding(self) -> tuple[str, str] | None:
        """An invariant that does not hold yet, and why. Nobody asks for a sync."""
        if not self._ids:
            return "peers converge", "they are not paired"
        for origin, reader in permutations(self._users):
            overview = origin.machine.call(lambda node: node.peers.overview())
            shared, name = [each.project for each in overview.shared], origin.machine.name
            if (overview.id, len(overview.peers)) != (self._ids[origin.machine], 1):
                scheduler.fail("nothing acknowledged is lost", f"{name} has lost its identity or its pairing")
            for project in PROJECTS:
                if (project in shared or None) not in origin.promises.possible[project, SHARED]:
                    scheduler.fail("nothing acknowledged is lost", f"{name} is wrong on sharing {project}")
            own = origin.machine.call(partial(texts_from, ""))
            offered = {key: text for key, text in own.items() if key[0] in shared}
            copies = self._copies(origin, reader)
            for key in sorted(offered.keys() | copies.keys()):
                if offered.get(key) != copies.get(key):
                    return "peers converge", _difference(key, origin, offered.get(key), copies.get(key))
        return None

    def _sync(self, here: MemoryUser, there: MemoryUser) -> None:
        """Once it says `synced`, each side has all that the other had acknowledged before it began."""
        before = {user: (_certain_offers(user), user.promises.writes.copy()) for user in self._users}
        request = SyncRequest(from_start=self._random.random() < 0.15)
        scheduler.note(f"{here.machine.name} is to sync{' from the start' if request.from_start else ''}")
        if not any(peer.synced for peer in here.machine.call(lambda node: node.peers.sync(request)).peers):
            return
        scheduler.note(f"{here.machine.name} has synced", "syncs acknowledged")
        for origin, reader in ((there, here), (here, there)):
            (offers, writes), copies = before[origin], self._copies(origin, reader)
            for key, text in offers.items():
                is_untouched = all(
                    writes[each] == origin.promises.writes[each] for each in (key, (key[0], SHARED))
                )
                if is_untouched and copies.get(key) != text:
                    scheduler.fail("a sync is complete", _difference(key, origin, text, copies.get(key)))

    def _copies(self, origin: MemoryUser, reader: MemoryUser) -> dict[Key, str]:
        return reader.machine.call(partial(texts_from, self._ids[origin.machine]))


def _certain_offers(user: MemoryUser) -> dict[Key, object]:
    certain = {key: next(iter(values)) for key, values in user.promises.possible.items() if len(values) == 1}
    return {
        key: text if certain[key[0], SHARED] else None
        for key, text in certain.items()
        if key[1] != SHARED and (key[0], SHARED) in certain
    }


def _difference(key: Key, origin: MemoryUser, offered: object, held: object) -> str:
    return f"{origin.machine.name} offers {brief(offered)} as {'/'.join(key)}, and its peer has {brief(held)}"
