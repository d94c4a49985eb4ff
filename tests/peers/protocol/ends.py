"""Two ends of a link, with the test as the network between them."""

from hypothesis import HealthCheck, settings

from genesis_cluster.peers.protocol.link import Introduced, Link

HELLO_BYTES = 38
seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)


class End:
    """It admits whoever knocks, unless told not to."""

    def __init__(self, identity, admits=True, **dialling):
        self.link = Link(identity, **dialling)
        self.admits = admits and not dialling
        self.introduced = None
        self.frames = []

    def hear(self, data):
        self.link.channel.receive(data)
        while (event := self.link.next_event()) is not None:
            if isinstance(event, Introduced):
                self.introduced = event
                if self.admits:
                    self.link.admit()
            else:
                self.frames.append(event)

    def say(self, *frames):
        for frame in frames:
            self.link.send(frame)
        return self.link.channel.take_outgoing()


def converse(one, other, carry=lambda data: [data]):
    """Until both are silent. `carry` gives the pieces that arrive for what was sent."""
    while any(said := (one.say(), other.say())):
        for hearer, data in zip((other, one), said, strict=True):
            for piece in carry(data) if data else ():
                hearer.hear(piece)


def linked(caller, callee, **dialling):
    ends = End(caller, **{"dialled": callee.keys[-1], **dialling}), End(callee)
    converse(*ends)
    return ends
