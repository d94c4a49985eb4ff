"""Threads and locks on the scheduler. Python's conditions, events, futures and pools are built on these."""

import fcntl
import queue
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from benchmarks.simulation.scheduler import Process, Strand, scheduler

FLOCK_POLL_SECONDS = 0.01

_of_modules: list["Lock"] = []
"""Each real process would have its own, but here all machines share them."""


class Lock:
    def __init__(self) -> None:
        self._at_fork_reinit()
        self._process = None if scheduler.current is None else scheduler.current.process
        if self._process is None:
            _of_modules.append(self)

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        strand = scheduler.current
        if blocking and strand is not None and strand.process is self._process:
            scheduler.maybe_hold_up()
        deadline = scheduler.now + timeout
        while self._depth:
            if not blocking or (timeout >= 0 and scheduler.now >= deadline):
                return False
            self._waiting.append(scheduler.strand)
            scheduler.pause(None if timeout < 0 else deadline - scheduler.now)
            self._waiting.remove(scheduler.strand)
        self._depth, self._owner = 1, strand
        return True

    def release(self) -> None:
        if not self._depth:
            raise RuntimeError("release unlocked lock")
        self._depth -= 1
        if not self._depth:
            self._owner = None
            for strand in self._waiting:
                scheduler.wake(strand)

    def locked(self) -> bool:
        return bool(self._depth)

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *error: object) -> None:
        self.release()

    def _at_fork_reinit(self) -> None:
        self._depth = 0
        self._owner: Strand | None = None
        self._waiting: list[Strand] = []


class RLock(Lock):
    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if self._depth and self._owner is scheduler.current:
            self._depth += 1
            return True
        return super().acquire(blocking, timeout)

    # These three are what `threading.Condition` asks of its lock.

    def _is_owned(self) -> bool:
        return bool(self._depth) and self._owner is scheduler.current

    def _release_save(self) -> int:
        depth, self._depth = self._depth, 1
        self.release()
        return depth

    def _acquire_restore(self, depth: int) -> None:
        self.acquire()
        self._depth = depth


class Thread:
    def __init__(
        self,
        target: Callable[..., object] | None = None,
        name: str = "",
        args: Iterable[object] = (),
        kwargs: Mapping[str, object] | None = None,
        daemon: bool = False,
    ) -> None:
        self.name, self.daemon = name, daemon
        self._target = target and partial(target, *args, **kwargs or {})
        self._started = False
        self._ended = threading.Event()
        # A set of threads must have the same order in each run, which their addresses would not give.
        self._hash = scheduler.random.getrandbits(32)

    def __hash__(self) -> int:
        return self._hash

    def start(self) -> None:
        self._started = True
        scheduler.spawn(scheduler.strand.process, self._run_and_end, self)

    def run(self) -> None:
        if self._target:
            self._target()

    def join(self, timeout: float | None = None) -> None:
        self._ended.wait(timeout)

    def is_alive(self) -> bool:
        return self._started and not self._ended.is_set()

    def _run_and_end(self) -> None:
        self.run()
        self._ended.set()


class Timer(Thread):
    def __init__(self, interval: float, function: Callable[..., object], args: Iterable[object] = ()) -> None:
        super().__init__(function, args=args)
        self._interval = interval
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def run(self) -> None:
        if not self._cancelled.wait(self._interval):
            super().run()


def end(process: Process) -> None:
    process.alive = False
    for lock in _of_modules:
        if lock._owner is not None and lock._owner.process is process:
            lock._depth = 1
            lock.release()


def install() -> None:
    real_thread, real_flock = threading.current_thread, fcntl.flock

    def current_thread() -> object:
        return (scheduler.current is not None and scheduler.current.thread) or real_thread()

    def flock(file: Any, operation: int) -> None:
        while True:
            try:
                return real_flock(file, operation | fcntl.LOCK_NB)
            except BlockingIOError:
                if operation & fcntl.LOCK_NB:
                    raise
            scheduler.pause(FLOCK_POLL_SECONDS)

    vars(threading).update(
        Lock=Lock, _allocate_lock=Lock, RLock=RLock, Thread=Thread, Timer=Timer, current_thread=current_thread
    )
    vars(queue).update(SimpleQueue=vars(queue)["_PySimpleQueue"])
    vars(fcntl).update(flock=flock)
