import random
from collections import deque

import pytest

from genesis_cluster.peers.protocol.encoding import Violation
from genesis_cluster.peers.protocol.identity import Identity
from genesis_cluster.peers.protocol.sync import START, Batch, Position, Read, Refresh, Send, Session, Store

ANN, BOB = Identity.generate(), Identity.generate()
ERA = b"e" * 16


class Side:
    """A session over lists. What is `written` enters the `sequence` at a refresh. A batch has one entry."""

    def __init__(self, identity, other):
        self.session = Session(identity, other.keys[-1])
        self.written, self.sequence, self.stored = [], [], set()
        self.cursor, self.tickets, self.batches = START, 0, 0
        self.sent = deque()
        self.run(self.session.want(START))

    def write(self):
        self.written.append(str(len(self.written)).encode())

    def refresh(self):
        self.sequence = list(self.written)
        self.run(self.session.changed())

    def ask(self):
        self.sequence, self.tickets = list(self.written), self.tickets + 1
        self.run(self.session.want(self.cursor) + self.session.ask(self.tickets))

    def rewind(self):
        self.cursor, self.stored = START, set()

    def hear(self, other):
        if other.sent:
            self.run(self.session.receive(other.sent.popleft()))

    def run(self, commands):
        for command in commands:
            match command:
                case Send(frame):
                    self.sent.append(frame)
                case Read(after):
                    entries = tuple((ERA, record) for record in self.sequence[after.number :][:1])
                    self.batches += len(entries)
                    batch = Batch(after, Position(ERA, after.number + 1), entries)
                    self.run(self.session.read(batch if entries else None))
                case Store(batch):
                    if batch.after == self.cursor:
                        self.cursor = batch.end
                        self.stored |= {record for _, record in batch.entries}
                    self.run(self.session.want(self.cursor))
                case Refresh(ticket):
                    self.sequence = list(self.written)
                    self.run(self.session.refreshed(ticket))


def settle(ann, bob):
    while ann.sent or bob.sent:
        ann.hear(bob)
        bob.hear(ann)


def test_in_any_interleaving_a_sync_ends_and_not_before_both_sides_have_everything():
    for seed in range(100):
        chance, ann, bob = random.Random(seed), Side(ANN, BOB), Side(BOB, ANN)
        hearing = [lambda a=ann, b=bob: a.hear(b), lambda a=ann, b=bob: b.hear(a)]
        events = [*hearing * 3, ann.write, bob.write, ann.refresh, bob.refresh, bob.ask]
        for _ in range(chance.randrange(40)):
            chance.choice([*events, ann.ask, ann.rewind])()
        ann_had, bob_had = set(ann.written), set(bob.written)
        ann.ask()
        while not ann.session.is_level(ann.tickets):
            assert ann.sent or bob.sent, seed
            chance.choice(events if chance.random() < 0.1 else hearing)()
        assert ann_had <= bob.stored and bob_had <= ann.stored, seed


def test_a_standing_wish_is_answered_as_soon_as_there_is_something_new():
    ann, bob = Side(ANN, BOB), Side(BOB, ANN)
    settle(ann, bob)
    ann.write()
    ann.refresh()
    bob.hear(ann)
    assert bob.stored == {b"0"}


def test_asking_during_a_transfer_has_nothing_sent_twice():
    ann, bob = Side(ANN, BOB), Side(BOB, ANN)
    for _ in range(20):
        ann.write()
    ann.refresh()
    bob.ask()
    bob.ask()
    settle(ann, bob)
    assert (len(bob.stored), ann.batches) == (20, 20)


def test_a_batch_that_another_signed_is_refused():
    [sent] = Session(Identity.generate(), BOB.keys[-1]).read(Batch(START, Position(ERA, 1), ((ERA, b"x"),)))
    with pytest.raises(Violation, match="signature on the batch"):
        Session(BOB, ANN.keys[-1]).receive(sent.frame)
