"""The borrower's side of one goal. It keeps nothing that a restart could lose, and is told the time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from google.protobuf.message import DecodeError

from genesis_cluster.errors import EnvironmentFault, GenesisError, InputError, TransientFault, from_fault
from genesis_cluster.internal.lending_pb2 import Borrowing, PeerNews, Piece, Wanted, WorkReply, WorkRequest
from genesis_cluster.peers.protocol import answers, orders
from genesis_cluster.peers.protocol.encoding import Violation
from genesis_cluster.peers.protocol.identity import verify
from genesis_cluster.v1.goal_pb2 import Fault, FaultKind, SignedVerdict, Status
from genesis_cluster.v1.workspace_pb2 import Snapshot

PIECE_BYTES = 512 << 10
# How long a goal waits for a peer that has taken it, and for one that has not or that refuses the link.
PATIENCE_SECONDS = 3600
SHORT_PATIENCE_SECONDS = 30
CHECK = WorkRequest().SerializeToString()
DONE = WorkReply().SerializeToString()

ReadBlobs = Callable[[Sequence[str]], list[bytes]]


@dataclass(frozen=True)
class Parties:
    """And the errors that name them."""

    borrower: str
    lender: str
    lender_name: str = ""

    @property
    def peer(self) -> str:
        return f"peer {self.lender_name or self.lender}"

    def away(self, problem: str) -> GenesisError:
        advice = (
            "Have its owner run `genesis up`, or leave --on out. `genesis peer list` shows when it is back."
        )
        return EnvironmentFault("peer_away", f"{self.peer} is away: {problem}\n{advice}")

    def too_old(self) -> GenesisError:
        cause = f"{self.peer} runs release 0.1.0, which cannot take goals"
        return EnvironmentFault(
            "peer_too_old", f"{cause}\nHave its owner upgrade Genesis, and run {self._lend}."
        )

    def revoked(self) -> GenesisError:
        return EnvironmentFault(
            "peer_revoked", f"{self.peer} has revoked this instance\nAsk its owner for a new invitation."
        )

    def misbehaved(self, violation: Violation) -> GenesisError:
        advice = "Nothing that it said was used. Run the goal without --on."
        return EnvironmentFault("peer_misbehaved", f"{self.peer} sent {violation}\n{advice}")

    def refused(self, refusal: Fault) -> GenesisError:
        words = answers.plain(refusal.message.partition("\n")[0])[:500]
        if refusal.code == "peer_not_lending":
            cause = f"{self.peer} does not lend work to this instance"
            return EnvironmentFault(refusal.code, f"{cause}\nHave its owner run {self._lend}.")
        if refusal.code == "peer_over_quota":
            advice = f"Try again later, or have its owner raise the quota with {self._lend}."
            return EnvironmentFault(
                refusal.code, f"the goal is over the quota of {self.peer}: {words}\n{advice}"
            )
        kind = TransientFault if refusal.kind == FaultKind.FAULT_KIND_TRANSIENT else EnvironmentFault
        return kind("peer_refused", f"{self.peer} says: {words}\nRun the goal without --on.")

    def reply_in(self, sent: bytes) -> WorkReply:
        """Raises if it is a refusal."""
        try:
            reply = WorkReply.FromString(sent)
        except DecodeError:
            raise self.misbehaved(Violation("a malformed reply")) from None
        if reply.HasField("refusal"):
            raise self.refused(reply.refusal)
        return reply

    @property
    def _lend(self) -> str:
        return f"`genesis peer lend {self.borrower}`"


class Borrower:
    """Send `request`, and pass on what came of it. A method raises when the goal cannot go on."""

    def __init__(self, borrowing: Borrowing, parties: Parties, read: ReadBlobs, now: float) -> None:
        self.parties = parties
        self.sending = False
        """The lender waits for files, so the next request should not."""
        self._goal, self._order, self._accepted = borrowing.goal, borrowing.order, borrowing.accepted
        self._read = read
        self._heard = self._unrefused = now
        self._wanted: Sequence[Wanted] = ()
        self._held: dict[str, bytes] = {}
        names = orders.listings_of(self._order)
        listings = dict(zip(names, read(names), strict=True))
        self._sizes = {
            f.digest: f.size for each in listings.values() for f in Snapshot.FromString(each).files
        }
        """Of all that the lender may ask for."""
        self._sizes |= {name: len(listing) for name, listing in listings.items()}

    def request(self) -> bytes:
        pieces, room = list[Piece](), PIECE_BYTES
        for wanted in self._wanted:
            if room <= 0:
                break
            pieces.append(Piece(digest=wanted.digest, offset=wanted.offset, size=self._sizes[wanted.digest]))
            room -= pieces[-1].size - wanted.offset
        # A large blob takes many requests, and is read for the first.
        unread = [piece.digest for piece in pieces if piece.digest not in self._held]
        blobs, room = self._held | dict(zip(unread, self._read(unread), strict=True)), PIECE_BYTES
        for piece in pieces:
            piece.content = blobs[piece.digest][piece.offset : piece.offset + room]
            room -= len(piece.content)
        self._held = {piece.digest: blobs[piece.digest] for piece in pieces[-1:]}
        return WorkRequest(goal=self._goal, order=self._order, pieces=pieces).SerializeToString()

    def replied(self, sent: bytes, key: bytes, now: float) -> PeerNews:
        """`key` is the one that the lender showed on the link."""
        reply, peer = self.parties.reply_in(sent), self.parties.peer
        self._heard, self._unrefused, self._accepted = now, now, True
        try:
            if any(self._sizes.get(each.digest, -1) < each.offset for each in reply.wanted):
                raise Violation("a request for a file that is not the goal's")
            self._wanted = list({each.digest: each for each in reply.wanted}.values())[:512]
            self.sending = bool(reply.wanted)
            if reply.answer:
                return self._answered(reply, key)
        except Violation as violation:
            raise self.parties.misbehaved(violation) from None
        if reply.wanted:
            left = f", {reply.wanted_bytes >> 20:,} MB to go" if reply.wanted_bytes >> 20 else ""
            return PeerNews(accepted=True, activity=f"sending {peer} the files that it lacks{left}")
        return PeerNews(accepted=True, activity=f"{peer}: {answers.plain(reply.activity)[:200]}")

    def unanswered(self, now: float) -> PeerNews:
        """The link is up, and the reply has not come yet."""
        if now - self._heard > PATIENCE_SECONDS:
            raise self.parties.away("it does not answer")
        return PeerNews(accepted=self._accepted)

    def unreachable(self, problem: str, now: float, *, refused: bool = False) -> PeerNews:
        self.sending = False
        # One refusal may be a handshake that a busy machine was too slow for.
        self._unrefused = self._unrefused if refused else now
        patience = PATIENCE_SECONDS if self._accepted else SHORT_PATIENCE_SECONDS
        if now - self._heard > patience or now - self._unrefused > SHORT_PATIENCE_SECONDS:
            raise self.parties.away(problem)
        return PeerNews(accepted=self._accepted, activity=f"waiting for {self.parties.peer}, which is away")

    def _answered(self, reply: WorkReply, key: bytes) -> PeerNews:
        news, parties = PeerNews(accepted=True, answer=answers.believed(reply.answer)), self.parties
        result = news.answer.goal
        if result.status == Status.STATUS_CANCELLED:
            raise EnvironmentFault("peer_cancelled", f"the owner of {parties.peer} ended the goal\nAsk why.")
        if result.HasField("fault"):
            kind = InputError if isinstance(from_fault(result.fault), InputError) else EnvironmentFault
            raise kind(result.fault.code or "peer_failed", f"at {parties.peer}: {result.fault.message}")
        if self._order.head:
            if result.status not in answers.VERDICTS:
                raise Violation("no verdict")
            names = (parties.lender, parties.borrower, self._goal)
            statement = answers.statement_of(*names, self._order, result.status, reply.answer)
            if len(reply.signature) != 64:
                raise Violation("a verdict without a signature")
            verify(key, reply.signature, "verdict", statement)
            news.verdict.CopyFrom(
                SignedVerdict(statement=statement, key=key.hex(), signature=reply.signature.hex())
            )
        return news


def ending(goal: str) -> bytes:
    """The request that has a lender stop a goal, or forget its answer."""
    return WorkRequest(goal=goal).SerializeToString()
