"""Lets another thread follow a run of the whole suite, and have it end early, between two tests."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from genesis_cluster.core.sandbox.probing import Probe
from genesis_cluster.core.sandbox.transcript import Transcript


class Progress:
    def __init__(self) -> None:
        self.transcript = Transcript(())
        """Only to be read. The run's own thread adds to it."""
        self.stop_was_asked = False
        self._lock = Lock()
        self._stop_file: int | None = None

    @contextmanager
    def following(self, probe: Probe, transcript: Transcript) -> Iterator[None]:
        """The command's first start. One that follows a crash runs to its end."""
        self.transcript, self._stop_file = transcript, probe.open("stop")
        try:
            yield
        finally:
            with self._lock:
                self._stop_file = None

    def stop(self) -> None:
        with self._lock:
            if self._stop_file is not None:
                self.stop_was_asked = True
                os.pwrite(self._stop_file, b"1", 0)
