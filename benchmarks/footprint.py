"""What a node costs: the time of a cold `solve`, and its memory at each stage of an ordinary life."""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.harness import PYTEST, processes, write_files
from genesis_cluster.client import Client
from genesis_cluster.config import MEGABYTE, Settings

# For sandboxes to end.
SETTLE_SECONDS = 2
PROJECT = {
    "shapes.py": "def area(width, height):\n    return width + height\n",
    "test_shapes.py": "from shapes import area\n\ndef test_area():\n    assert area(3, 5) == 15\n",
}


def report(stage: str, client: Client) -> None:
    """Unlike PSS, a process's own memory does not depend on what else runs on the machine."""
    time.sleep(SETTLE_SECONDS)
    own, cpu_seconds = Counter[str](), 0.0
    for process, kind in processes(client).items():
        own[kind] += process.memory_full_info().uss // MEGABYTE
        cpu_seconds += sum(process.cpu_times()[:4])
    parts = ", ".join(f"{kind} {size}" for kind, size in sorted(own.items()))
    print(f"{stage:<22} {cpu_seconds:5.1f} CPU s  {own.total():4} MB USS ({parts})")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_files(repo := Path(folder, "repo"), PROJECT)
        with Client(Path(folder, "home"), Settings(model="none", workers=2)) as client:
            try:
                began = time.monotonic()
                client.up()
                seconds = time.monotonic() - began
                report("started", client)
                began = time.monotonic()
                assert client.wait(client.solve(repo=repo, test=PYTEST).id).patch
                seconds += time.monotonic() - began
                report("after a solve", client)
                # An idle node does both within five minutes.
                client.learning.dream()
                client.mind.tick()
                report("after a dream and tick", client)
                print(f"A cold solve took {seconds:.1f} s.")
            finally:
                client.down()


if __name__ == "__main__":
    main()
