"""What Genesis costs beside the tests: `verify` against a plain run, start-up, and an idle node's memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.harness import fresh_node, write_files

REPEATS = 5
GENESIS = Path(sys.executable).with_name("genesis")
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
PATCH = (
    "--- a/halve.py\n+++ b/halve.py\n@@ -1,2 +1,2 @@\n def halve(n):\n-    return n * 2\n+    return n / 2\n"
)
# Each of twenty tests takes 0.09 s, which with pytest's own start makes about two seconds.
WORKLOADS = {
    "waiting": "time.sleep(0.09)",
    "computing": "end = time.process_time() + 0.09\n    while time.process_time() < end:\n        pass",
}
TESTS = """\
import time
import pytest
from halve import halve

@pytest.mark.parametrize("n", range(20))
def test_work(n):
    {work}

def test_halve():
    assert halve(6) == 3
"""


def seconds_of(command: list[str | Path], code: int, folder: Path, home: Path) -> float:
    def once() -> float:
        began = time.perf_counter()
        variables = os.environ | {"GENESIS_HOME": str(home)}
        ended = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        if ended.returncode != code:
            sys.exit(f"{command} exited with {ended.returncode}:\n{ended.stdout}{ended.stderr}")
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(REPEATS))


def main() -> None:
    began = time.perf_counter()
    with fresh_node() as client, tempfile.TemporaryDirectory() as folder:
        print(f"node start: {time.perf_counter() - began:.1f} s")
        repo, home = Path(folder), client.home.path
        print(f"genesis --help: {seconds_of([GENESIS, '--help'], 0, repo, home):.2f} s")
        for name, work in WORKLOADS.items():
            files = {
                "halve.py": "def halve(n):\n    return n * 2\n",
                "test_halve.py": TESTS.format(work=work),
            }
            write_files(repo, files | {"fix.diff": PATCH})
            plain = seconds_of([*PYTEST], 1, repo, home)
            verify = seconds_of(
                [GENESIS, "verify", "--patch", "fix.diff", "--test", " ".join(PYTEST)], 0, repo, home
            )
            print(
                f"a {name} suite: {plain:.2f} s plain, {verify:.2f} s to verify, {verify / plain:.2f} times"
            )
        time.sleep(5)
        node = psutil.Process(client.status().pid)
        processes = [node, *node.children(recursive=True)]
        pss = sum(process.memory_full_info().pss for process in processes)
        print(f"idle node after those goals: {pss / 1e6:.0f} MB PSS in {len(processes)} processes")


if __name__ == "__main__":
    main()
