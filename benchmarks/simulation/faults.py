"""The faults. Each seed uses only some kinds, so that a frequent one does not hide what a rare one does."""

from collections.abc import Callable, Sequence
from random import Random
from threading import Timer

from benchmarks.simulation.machine import Machine
from benchmarks.simulation.network import network
from benchmarks.simulation.scheduler import scheduler

DAY = 86400
LONGEST_FUSE = 24
FUSE_SECONDS = 2


def power_cut(machine: Machine, random: Random) -> None:
    machine.loses_power = True
    _crash(machine, random)


def kill(machine: Machine, random: Random) -> None:
    machine.loses_power = False
    _crash(machine, random)


def _crash(machine: Machine, random: Random) -> None:
    """At one of the next syncs; or, if too few come, wherever its threads then are."""
    process, machine.disk.fuse = machine.process, random.randint(1, LONGEST_FUSE)
    scheduler.pause(FUSE_SECONDS * random.random() ** 0.5)
    if machine.process is process:
        machine.crash()


def full_disk(machine: Machine, random: Random) -> None:
    disk = machine.disk
    disk.copies_on_write = random.random() < 0.5
    disk.room = random.randrange(60 if disk.copies_on_write else 4)
    scheduler.note(f"{machine.name}'s disk has {disk.room} blocks left")
    scheduler.pause(3 * random.random())
    scheduler.note(f"{machine.name}'s disk has room again")
    disk.room = None


def repeated_calls(machine: Machine, random: Random) -> None:
    machine.repeat_chance = 0.15
    scheduler.pause(4 * random.random())
    machine.repeat_chance = 0


def outage(machine: Machine, random: Random) -> None:
    seconds = random.choice((1, 1, 5, 12, 50)) * (1 + random.random()) / 2
    scheduler.note(f"all packets are lost for {seconds:.1f} s")
    network.down_until = max(network.down_until, scheduler.now + seconds)


def dead_link(machine: Machine, random: Random) -> None:
    """It goes silent in one direction or both, or something on the way resets it."""
    for end in (each for each in network.open_ends() if each.loop.process is machine.process):
        if random.random() < 0.3:
            scheduler.note(f"a link of {machine.name} is reset", "links reset")
            end.send(None)
            end.other.send(None)
        else:
            end.unheard, end.other.unheard = True, random.random() < 0.5
            how = "in both directions" if end.other.unheard else "outwards"
            scheduler.note(f"a link of {machine.name} goes silent {how}", "links gone silent")


def clock_jump(machine: Machine, random: Random) -> None:
    seconds = random.choice((-1, 1)) * random.choice((2, 3600, 9 * DAY, 400 * DAY))
    # Half the time a clock that was wrong is put right.
    seconds = -machine.clock_error if machine.clock_error and random.random() < 0.5 else seconds
    machine.clock_error += seconds
    machine.longest_jump = max(machine.longest_jump, abs(seconds))
    scheduler.note(
        f"{machine.name}'s clock jumps by {seconds:+,.0f} s",
        f"clock jumps {'ahead' if seconds > 0 else 'back'}",
    )


def freeze(machine: Machine, random: Random) -> None:
    """To its threads, the monotonic clock jumps."""
    if machine.process.alive:
        seconds = random.choice((0.5, 3, 12, 50))
        scheduler.note(f"{machine.name} freezes for {seconds} s", "freezes")
        machine.process.frozen_until = scheduler.now + seconds


Fault = Callable[[Machine, Random], None]

WEIGHTS: dict[Fault, int] = {
    power_cut: 3,
    kill: 2,
    full_disk: 3,
    repeated_calls: 2,
    outage: 1,
    dead_link: 2,
    clock_jump: 3,
    freeze: 1,
}


def strike(machines: Sequence[Machine], seconds: float) -> None:
    """Returns when no more will begin. An outage or a freeze may last, and a clock stays wrong."""
    random = scheduler.stream("faults")
    possible = [kind for kind in WEIGHTS if len(machines) > 1 or kind not in (outage, dead_link)]
    kinds = random.sample(possible, random.randint(2, 4))
    scheduler.note(f"faults: {', '.join(kind.__name__ for kind in kinds)}")
    faults = random.choices(kinds, [WEIGHTS[kind] for kind in kinds], k=random.randint(2, 6))
    timers = [Timer(seconds * random.random(), fault, (random.choice(machines), random)) for fault in faults]
    for timer in timers:
        timer.start()
    for timer in timers:
        timer.join()
    for machine in machines:
        machine.disk.fuse = 0
