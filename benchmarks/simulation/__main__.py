"""Faults by the thousand: crashes, torn writes, full disks, repeated calls, lost packets and clock jumps.

    python -m benchmarks.simulation [--seeds N]   seeds 0 to N-1; it resumes while the code is unchanged
    python -m benchmarks.simulation --seed S      one seed, with its trace
    python -m benchmarks.simulation --plants      the first seed that catches each planted bug

It needs a C compiler, and opens no socket.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.simulation.plants import PLANTS

# All that imports Genesis is imported late: after `prepare` has put the simulation's threads and clocks in.
if TYPE_CHECKING:
    from benchmarks.harness import Ledger

HERE = Path(__file__).parent
FOLDER_VARIABLE = "SIMULATION_FOLDER"
IN_MEMORY = "/dev/shm"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=1000, metavar="N")
    parser.add_argument("--seed", type=int, nargs="+", metavar="S")
    parser.add_argument("--plant", choices=PLANTS, metavar="NAME", help="with this bug planted")
    parser.add_argument("--plants", action="store_true")
    options = parser.parse_args()
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")
    if FOLDER_VARIABLE not in os.environ:
        return start_with_interposer()

    from benchmarks.simulation.seeds import prepare

    prepare(folder := Path(os.environ[FOLDER_VARIABLE]))
    if options.seed:
        status = replay(options.seed, folder, options.plant or "")
    elif options.plants or options.plant:
        status = catch([options.plant] if options.plant else list(PLANTS), options.seeds, folder)
    else:
        status = survey(options.seeds, folder)
    sys.stdout.flush()
    # Python would wait for simulated threads.
    os._exit(status)


def start_with_interposer() -> int:
    if not shutil.which("cc"):
        raise SystemExit("the simulation needs a C compiler, as `cc`")
    files = IN_MEMORY if os.access(IN_MEMORY, os.W_OK) else None
    # The library is kept apart, since a container may not run code from memory's file system.
    with tempfile.TemporaryDirectory() as build, tempfile.TemporaryDirectory(dir=files) as folder:
        library = f"{build}/interposer.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, HERE / "interposer.c"], check=True)
        variables = {FOLDER_VARIABLE: folder, "LD_PRELOAD": library, "PYTHONHASHSEED": "0"}
        variables |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        # Settings and exporters of the caller's would make a seed differ between machines.
        kept = {
            name: value for name, value in os.environ.items() if not name.startswith(("GENESIS_", "OTEL_"))
        }
        command = [sys.executable, "-m", "benchmarks.simulation", *sys.argv[1:]]
        return subprocess.run(command, env=kept | variables).returncode


def replay(seeds: Sequence[int], folder: Path, plant: str) -> int:
    from benchmarks.simulation.seeds import run_seed

    failed = False
    for seed in seeds:
        outcome = run_seed(seed, folder, plant, show_trace=True)
        result = f"{outcome.invariant}: {outcome.detail}" if outcome.invariant else "passed"
        print(f"seed {seed} ({outcome.fingerprint}): {result}", flush=True)
        failed |= bool(outcome.invariant)
    return int(failed)


def survey(seeds: int, folder: Path) -> int:
    from benchmarks.simulation.seeds import run_seed

    ledger = open_ledger()
    for seed in range(seeds):
        if str(seed) not in ledger.rows:
            ledger.keep(str(seed), asdict(run_seed(seed, folder)))
        if (row := ledger.rows[str(seed)])["invariant"]:
            print(f"seed {seed}: {row['invariant']}: {row['detail']}", flush=True)
    rows = [ledger.rows[str(seed)] for seed in range(seeds)]
    totals = sum((Counter(row["counts"]) for row in rows), Counter[str]())
    print("| What | Times | In seeds |\n|---|---|---|")
    for name, total in sorted(totals.items()):
        print(f"| {name} | {total:,} | {sum(name in row['counts'] for row in rows):,} |")
    failed = sum(bool(row["invariant"]) for row in rows)
    hours = sum(row["simulated_seconds"] for row in rows) / 3600
    each = sum(row["cpu_seconds"] for row in rows) / seeds
    print(f"{failed:,} of {seeds:,} seeds failed; {hours:.1f} simulated hours; {each:.2f} CPU seconds a seed")
    return int(bool(failed))


def catch(plants: Sequence[str], seeds: int, folder: Path) -> int:
    """A seed counts only if it passes without the bug."""
    from benchmarks.simulation.seeds import run_seed

    missed = 0
    for name in plants:
        for seed in range(seeds):
            if (outcome := run_seed(seed, folder, name)).invariant and not run_seed(seed, folder).invariant:
                print(f"{name}: seed {seed}: {outcome.invariant}: {outcome.detail}", flush=True)
                break
        else:
            print(f"{name}: not caught in {seeds:,} seeds", flush=True)
            missed += 1
    return int(bool(missed))


def open_ledger() -> "Ledger":
    """One for each state of the code, since any change may give a seed another course."""
    from benchmarks.harness import Ledger

    code = hashlib.sha256()
    for folder in (HERE, HERE.parents[1] / "genesis_cluster"):
        for path in sorted([*folder.rglob("*.py"), *folder.glob("*.c")]):
            code.update(path.read_bytes())
    return Ledger(f"simulation-{code.hexdigest()[:12]}")


if __name__ == "__main__":
    sys.exit(main())
