"""Who this instance is, whom it is paired with, and who may still join."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import Database, Transaction
from genesis_cluster.base.storage.table import Table
from genesis_cluster.base.syncing import sync_names
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.peers.protocol.encoding import Violation
from genesis_cluster.peers.protocol.identity import Identity, Keys, continues, id_of
from genesis_cluster.peers.protocol.invitation import Invitation
from genesis_cluster.peers.protocol.link import Introduced
from genesis_cluster.stored.peers_pb2 import OpenInvitation, Pairing, SharingChoices
from genesis_cluster.v1.peer_pb2 import Amount

DEFAULT_QUOTA = Amount(records=100_000, bytes=256 << 20)
MOST_INVITATIONS = 100
_CHOICES = "choices"


class Directory:
    def __init__(self, home: Home, database: Database) -> None:
        self._home = home
        self._database = database
        self._pairings = Table(database, "pairings", Pairing)
        self._invitations = Table(database, "invitations", OpenInvitation)
        self._choices = Table(database, "choices", SharingChoices)
        self._identity: Identity | None = None
        self._lock = RLock()

    @property
    def identity(self) -> Identity:
        with self._lock:
            if self._identity is None:
                if not self._home.identity.exists():
                    self._home.write_private(self._home.identity, Identity.generate().dump())
                # Whoever wrote it may have been killed before this, and peers are about to rely on it.
                sync_names(self._home.path)
                self._identity = self._load()
            return self._identity

    def rotate(self) -> None:
        with self._lock:
            rotated = self.identity.rotated()
            for invitation in self._invitations.values():
                self._invitations.delete(invitation.secret.hex())
            # A file, since LMDB would keep the old key in a free page.
            self._home.write_private(self._home.identity, rotated.dump())
            self._identity = rotated

    def choices(self) -> SharingChoices:
        return self._choices.get(_CHOICES) or SharingChoices()

    def set_shared(self, project: str, shared: bool) -> None:
        with self._lock:
            choices = self.choices()
            choices.projects[:] = sorted({*choices.projects} - {project} | ({project} if shared else set()))
            self._choices.put(_CHOICES, choices)

    def invitations(self) -> list[OpenInvitation]:
        invitations, now = self._invitations.values(), time.time()
        for expired in (each for each in invitations if each.expires <= now):
            self._invitations.delete(expired.secret.hex())
        return [each for each in invitations if each.expires > now]

    def invite(self, listen: str, advertise: str, seconds: float, name: str) -> Invitation:
        with self._lock:
            if len(self.invitations()) >= MOST_INVITATIONS:
                raise InputError(
                    "too_many_invitations",
                    f"{MOST_INVITATIONS} invitations are open\n"
                    "Wait for them to expire, or run `genesis peer rotate`.",
                )
            now, choices = time.time(), self.choices()
            made = OpenInvitation(
                secret=os.urandom(16), listen=listen, name=name, made=now, expires=now + seconds
            )
            choices.listen, choices.advertise = listen, advertise
            self._choices.put(_CHOICES, choices)
            self._invitations.put(made.secret.hex(), made)
            return Invitation(advertise, self.identity.keys[-1], made.secret, int(made.expires))

    def pairings(self) -> list[Pairing]:
        return self._pairings.values()

    def paired(self) -> list[Pairing]:
        return [each for each in self.pairings() if not each.revoked]

    def listens(self) -> set[str]:
        """The addresses that someone has been told to call."""
        listens = [each.listen for each in self.invitations()] + [each.listen for each in self.paired()]
        return set(filter(None, listens))

    def find(self, name: str) -> Pairing:
        wanted = name.strip().casefold()
        named = [each for each in self.pairings() if wanted and each.name.casefold() == wanted]
        # A name may be given anew once its first bearer is revoked.
        if current := [each for each in named if not each.revoked] or named:
            if len(current) > 1:
                raise InputError("ambiguous_peer", f"several peers are called {name!r}\nGive the id.")
            return current[0]
        return self._pairings.find(name, "peer", "genesis peer list")

    @contextmanager
    def changing(self, name: str) -> Iterator[Pairing]:
        with self._lock:
            pairing = self.find(name)
            yield pairing
            self._pairings.put(pairing.id, pairing)

    def admit(self, caller: Introduced, address: str) -> Pairing | None:
        """The caller's pairing, if it has one or its invitation is good. That is then used up."""
        with self._lock:
            pairing = self._known(caller.keys)
            invitation = next((each for each in self.invitations() if caller.holds(each.secret)), None)
            if not pairing or (caller.proof and not invitation):
                return None
            with self._database.write() as transaction:
                # An invitation that a peer put by cannot undo its later revocation.
                if invitation and invitation.made > pairing.revoked:
                    self._invitations.delete(invitation.secret.hex(), transaction)
                    pairing.listen, pairing.name = invitation.listen, invitation.name or pairing.name
                elif invitation or pairing.revoked or not pairing.keys:
                    return None
                pairing.called_from = address
                return self._seen(pairing, caller.keys, transaction)

    def answered(self, keys: Keys, *, invited_at: str = "", name: str = "") -> Pairing | None:
        """The pairing of one that this instance dialled."""
        with self._lock:
            pairing = self._known(keys)
            if not pairing or not (invited_at or (pairing.keys and not pairing.revoked)):
                return None
            pairing.dial, pairing.name = invited_at or pairing.dial, name or pairing.name
            return self._seen(pairing, keys, None)

    def revoke(self, name: str) -> Pairing:
        with self.changing(name) as pairing:
            pairing.revoked, pairing.dial, pairing.listen = time.time(), "", ""
            pairing.ClearField("watch")
        return pairing

    def _known(self, keys: Keys) -> Pairing | None:
        """One without keys for a stranger, and None for an impostor."""
        if keys[0] == self.identity.keys[0]:
            return None
        pairing = self._pairings.get(id_of(keys)) or Pairing(id=id_of(keys), quota=DEFAULT_QUOTA)
        # One that was revoked needs a new invitation, and that may also mend a lost or stolen chain.
        return pairing if pairing.revoked or continues(keys, pairing.keys) else None

    def _seen(self, pairing: Pairing, keys: Keys, transaction: "Transaction | None") -> Pairing:
        pairing.keys[:] = keys
        pairing.revoked, pairing.last_seen = 0, time.time()
        self._pairings.put(pairing.id, pairing, transaction)
        return pairing

    def _load(self) -> Identity:
        try:
            return Identity.load(self._home.identity.read_text())
        except (ValueError, Violation):
            raise EnvironmentFault(
                "damaged_store",
                f"{self._home.identity} is damaged\nPut it back from a backup; or delete it, and pair again.",
            ) from None


def require_paired(pairing: Pairing) -> None:
    if pairing.revoked:
        raise InputError("peer_revoked", f"peer {pairing.id} is revoked\nPair with it again first.")


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[\w .@-]{0,64}", name):
        raise InputError(
            "bad_request", f"{name[:70]!r} cannot be a peer's name\nUse up to 64 letters and digits."
        )
    return name.strip()
