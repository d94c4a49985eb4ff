"""One seed: users and faults for a while, then calm until all has settled, and last a power cut."""

import logging
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import permutations
from threading import Thread

from benchmarks.simulation import clocks, faults
from benchmarks.simulation.goals import PROJECT, GoalUser
from benchmarks.simulation.machine import Machine, Stores, checked
from benchmarks.simulation.memories import MemoryUser
from benchmarks.simulation.network import network
from benchmarks.simulation.scheduler import scheduler
from benchmarks.simulation.sharing import Sharing
from genesis_cluster.errors import GenesisError
from genesis_cluster.peers import sequence

BUSY_SECONDS = 6
# Whether there are goals, and whether there is a second machine.
PARTS = ((True, False), (False, True), (True, True))
# A silent link is given up after 45 s, and a peer that seemed to refuse is called again within 60.
SETTLING_SECONDS = 300

Outstanding = Callable[[], tuple[str, str] | None]


class LogToTrace(logging.Handler):
    """Genesis logs an exception that it did not expect, and goes on. Here that is a failure."""

    def emit(self, record: logging.LogRecord) -> None:
        scheduler.note("log: " + record.getMessage().partition("\n")[0])
        error = record.exc_info[1] if record.exc_info else None
        if error and not isinstance(error, GenesisError | OSError):
            scheduler.note("".join(traceback.format_exception(error)))
            scheduler.fail("no bug", f"{error!r:.200} was logged")


def play(*, with_faults: bool = True) -> None:
    clocks.seed_randomness()
    network.begin()
    random = scheduler.stream("scenario")
    if with_faults:
        scheduler.preemption = random.choice((0.002, 0.02))
        scheduler.longest_hold_up = random.choice((0.005, 0.05, 0.5))
    # So that a few memories take several batches.
    vars(sequence).update(BATCH_ENTRIES=random.choice((1, 3, 512)))

    # A seed that leaves a part out is cheaper, and more of its faults strike the rest.
    with_goals, with_peer = random.choice(PARTS) if with_faults else (True, True)
    machines = [Machine(name) for name in ("ab" if with_peer else "a")]
    askers = [GoalUser(each) for each in machines if with_goals]
    writers = [MemoryUser(each) for each in machines]
    sharings = [Sharing(*writers)] if with_peer else []

    def repeat(act: Callable[[], None], mean_seconds: float) -> None:
        while (pause := random.expovariate(1 / mean_seconds)) < BUSY_SECONDS - scheduler.now:
            scheduler.pause(pause)
            act()

    def write(user: MemoryUser) -> None:
        scheduler.pause(0.3)
        if with_peer:
            with suppress(GenesisError):
                user.share(PROJECT)
        repeat(user.act, 1)

    def pair(sharing: Sharing) -> None:
        ids = sharing.pair()
        for borrower, lender in permutations(askers, 2):
            borrower.borrow_from(lender, ids)

    users = [
        *(Thread(target=repeat, args=(user.act, 2.5 if with_peer else 1.2)) for user in askers),
        *(Thread(target=write, args=[user]) for user in writers),
        *(Thread(target=pair, args=[sharing]) for sharing in sharings),
        *(Thread(target=repeat, args=(sharing.act, 2)) for sharing in sharings),
    ]
    for each in (*machines, *users):
        each.start()
    if with_faults:
        faults.strike(machines, BUSY_SECONDS)
    scheduler.note("no more faults begin")
    scheduler.pause(max(0, BUSY_SECONDS - scheduler.now))

    def unanswered() -> tuple[str, str] | None:
        return ("progress", "a user's call has not returned") if any(map(Thread.is_alive, users)) else None

    _settle([unanswered, *(each.outstanding for each in (*askers, *sharings))])
    for machine in machines:
        _last_power_cut(machine)
    scheduler.note("all is well")


def _settle(conditions: Sequence[Outstanding]) -> None:
    problem: tuple[str, str] | None = ("progress", "a node does not answer")

    def ask() -> None:
        nonlocal problem
        pause = 0.5
        while problem:
            scheduler.pause(pause := min(10, 1.5 * pause))
            with suppress(GenesisError):
                problem = next(filter(None, (condition() for condition in conditions)), None)

    (asking := Thread(target=ask)).start()
    asking.join(SETTLING_SECONDS)
    if problem:
        scheduler.fail(problem[0], f"{problem[1]}, {SETTLING_SECONDS} s after the last fault")


def _last_power_cut(machine: Machine) -> None:
    machine.stop()
    machine.move_disk(power_cut=True)
    machine.check_stores()
    checked(partial(Stores, machine))
