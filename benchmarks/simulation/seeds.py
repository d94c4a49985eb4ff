"""Runs each seed in a fork of one warm process, so that none can affect another."""

import gc
import hashlib
import json
import logging
import os
import resource
import shutil
import signal
import tempfile
import traceback
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NoReturn

from benchmarks.simulation import clocks, disk, network, threads
from benchmarks.simulation.scheduler import scheduler

MOST_CPU_SECONDS = 30
WARMING_SEED = 3


@dataclass
class Outcome:
    invariant: str = ""
    """The one that failed, if any did."""
    detail: str = ""
    fingerprint: str = ""
    """Of the trace and of every choice that the scheduler made."""
    simulated_seconds: float = 0
    cpu_seconds: float = 0
    counts: dict[str, int] = field(default_factory=dict)


def prepare(folder: Path) -> None:
    """Genesis is imported only after this has begun, and so takes the simulation's threads and clocks."""
    for part in (clocks, threads, network, disk):
        part.install()
    from benchmarks.simulation import machine, scenario, scripted

    machine.install()
    scripted.install()
    logging.basicConfig(level=logging.INFO, handlers=[scenario.LogToTrace()])
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    # When a collection comes, and what it finalises, would depend on more than the seed.
    gc.disable()
    # One run without faults imports and compiles what each fork would otherwise have to.
    home = Path.cwd()
    os.chdir(tempfile.mkdtemp(dir=folder))
    scheduler.begin(WARMING_SEED, lambda line: None)
    scheduler.run(lambda: scenario.play(with_faults=False))
    os.chdir(home)
    _warm.append(vars(scheduler).copy())


_warm: list[object] = []
"""The warming run's threads, which would be unwound if they were dropped."""


def run_seed(seed: int, folder: Path, plant: str = "", *, show_trace: bool = False) -> Outcome:
    (scratch := folder / "seed").mkdir()
    reading, writing = os.pipe()
    if not (child := os.fork()):
        _run_in_fork(seed, scratch, plant, show_trace, writing)
    os.close(writing)
    with open(reading) as pipe:
        answer = pipe.read()
    _, status, usage = os.wait4(child, 0)
    shutil.rmtree(scratch)
    if os.WIFSIGNALED(status):
        outcome = Outcome("no bug", f"the process died of {signal.Signals(os.WTERMSIG(status)).name}")
    elif answer:
        outcome = Outcome(**json.loads(answer))
    else:
        raise SystemExit(f"seed {seed} could not be run")
    outcome.cpu_seconds = round(usage.ru_utime + usage.ru_stime, 3)
    return outcome


def _run_in_fork(seed: int, scratch: Path, plant: str, show_trace: bool, pipe: int) -> NoReturn:
    from benchmarks.simulation import plants, scenario

    fingerprint = hashlib.sha256()

    def trace(line: str) -> None:
        fingerprint.update(line.encode())
        if show_trace:
            print(line, flush=True)

    try:
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS + 1))
        if plant:
            plants.PLANTS[plant].apply()
        # Paths are relative, since they get into errors, and those into the stores.
        os.chdir(scratch)
        scheduler.begin(seed, trace)
        scheduler.run(scenario.play)
        fingerprint.update(f"{scheduler.turns} {scheduler.random.random()}".encode())
        outcome = Outcome(
            **asdict(scheduler.failure) if scheduler.failure else {},
            fingerprint=fingerprint.hexdigest()[:16],
            simulated_seconds=round(scheduler.now, 1),
            counts=dict(+scheduler.counts),
        )
        os.write(pipe, json.dumps(asdict(outcome)).encode())
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)
