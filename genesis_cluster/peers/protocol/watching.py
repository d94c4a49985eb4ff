"""When a watched peer counts as silent, and when as back."""

from genesis_cluster.v1.peer_pb2 import PeerWatch


class Silences:
    """Give it a clock that stands while the machine sleeps. Time in which nobody looked does not count."""

    def __init__(self) -> None:
        self._heard: dict[str, float] = {}

    def is_silent(self, peer: str, watch: PeerWatch, *, connected: bool, now: float) -> bool:
        if connected or peer not in self._heard:
            self._heard[peer] = now
        return not connected and (watch.silent or now - self._heard[peer] >= watch.seconds)

    def forget(self, peer: str) -> None:
        self._heard.pop(peer, None)
