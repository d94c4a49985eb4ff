"""The clocks and the sources of randomness, as the code under test sees them."""

import os
import queue
import random
import tempfile
import threading
import time
from itertools import count

from google.protobuf.internal import well_known_types

from benchmarks.simulation.scheduler import scheduler

EPOCH = 1_800_000_000
UPTIME = 10_000


def monotonic() -> float:
    return UPTIME + scheduler.now


def wall() -> float:
    """Each machine's can jump."""
    machine = None if scheduler.current is None else scheduler.current.process.machine
    return EPOCH + scheduler.now + (machine.clock_error if machine else 0)


def wall_nanoseconds() -> int:
    return int(wall() * 1e9)


def install() -> None:
    vars(time).update(monotonic=monotonic, time=wall, time_ns=wall_nanoseconds, sleep=scheduler.pause)
    vars(threading).update(_time=monotonic)
    vars(queue).update(time=monotonic)
    well_known_types.Timestamp.GetCurrentTime = lambda self: self.FromNanoseconds(wall_nanoseconds())  # type: ignore[method-assign]


def seed_randomness() -> None:
    """libsodium's session keys stay random. They decide nothing but the sealed bytes."""
    entropy = scheduler.stream("entropy")
    random.seed(entropy.random())
    vars(os).update(urandom=entropy.randbytes)
    vars(random).update(_urandom=entropy.randbytes)
    vars(tempfile).update(_name_sequence=map(str, count()))
