"""The peak memory and CPU time of `genesis backup` and `genesis restore`, as a home grows."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from pydoc_data.topics import topics
from typing import NamedTuple

from genesis_cluster.base.storage.database import Database

COMMAND = Path(sys.executable).with_name("genesis")
STORES = ("goals", "learning", "memory/shard")
MOST_GROWTH = 1.1
# A process inherits its parent's peak, so the command is started from one that has hardly any.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime)
"""


class Cost(NamedTuple):
    megabytes: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.megabytes:.0f} MB, {self.cpu:.1f} s"


def cost_of(home: Path, *arguments: str | Path) -> Cost:
    variables = os.environ | {"GENESIS_HOME": str(home), "GENESIS_BACKUP_PASSPHRASE": "a benchmark"}
    told = subprocess.check_output([sys.executable, "-c", MEASURE, COMMAND, *arguments], env=variables)
    return Cost(*map(float, told.split()))


def fill(home: Path, megabytes: int, logs: int) -> None:
    """Each record is half prose, and half bytes that compress as badly as an embedding does."""
    chance, prose = random.Random(0), "".join(topics.values()).encode()
    for name in STORES:
        with closing(Database(home / name)) as database, database.write() as transaction:
            for number in range(megabytes * 1_000_000 // len(STORES) // 4096):
                start = chance.randrange(len(prose) - 2000)
                transaction.put(b"%09d" % number, prose[start : start + 2000] + chance.randbytes(2000))
    (home / "logs").mkdir()
    for number in range(logs):
        (home / "logs" / f"{number}.log").write_text("passed\n")


def measure(megabytes: int, logs: int = 0) -> tuple[Cost, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        home, copy, archive = (Path(folder, name) for name in ("home", "copy", "archive"))
        fill(home, megabytes, logs)
        backup = cost_of(home, "backup", archive)
        shutil.rmtree(home)
        restore = cost_of(copy, "restore", archive)
        size = archive.stat().st_size / 1e6
    print(
        f"| {megabytes:,} MB | {len(STORES) + logs:,} | {size:,.0f} MB | {backup} | {restore} |", flush=True
    )
    return backup, restore


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[10, 100, 1000], help="the homes' sizes")
    parser.add_argument("--logs", type=int, default=10_000, help="small files in one further home")
    arguments = parser.parse_args()
    print("| Stores | Files | Archive | `backup`: peak, CPU | `restore`: peak, CPU |\n|---|---|---|---|---|")
    sizes = sorted(arguments.megabytes)
    rows = [*map(measure, sizes), measure(sizes[0], arguments.logs)]
    growth = max(
        cost.megabytes / first.megabytes for row in rows for first, cost in zip(rows[0], row, strict=True)
    )
    print(f"peak memory is at most {growth:.2f} times the smallest home's; the target is {MOST_GROWTH}")
    sys.exit(growth > MOST_GROWTH)


if __name__ == "__main__":
    main()
