"""`verify` beside a test that fails half the time: is chance ever taken for a repair, or for a breakage?"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from benchmarks.harness import PYTEST, Ledger, Row, fresh_node, verdict_row, write_files
from genesis_cluster.client import Client

SOURCE = """\
def total(prices):
    # Order {trial}.
    return sum(prices[1:])
"""
# The flaky test runs the function, and its other assertion holds with and without the bug.
TESTS = """\
import os

from shop import total


def test_nothing_costs_nothing():
    assert total([]) == 0


def test_by_chance():
    assert total([0, 2]) == 2
    assert os.urandom(1)[0] < 128
"""
FAILING_TEST = """

def test_every_price_counts():
    assert total([1, 2, 3]) == 6
"""
COMMENT = """\
--- a/shop.py
+++ b/shop.py
@@ -1,3 +1,3 @@
 def total(prices):
     # Order {trial}.
-    return sum(prices[1:])
+    return sum(prices[1:])  # Add them up.
"""
FIX = COMMENT.replace("sum(prices[1:])  # Add them up.", "sum(prices)")
# Each case's tests and patch. In the first, nothing but the flaky test can go from failing to passing.
CASES = {
    "comment": (TESTS, COMMENT),
    "fix": (TESTS + FAILING_TEST, FIX),
    "comment-beside-failing-test": (TESTS + FAILING_TEST, COMMENT),
}


def judge(client: Client, case: str, trial: str) -> Row:
    """The trial's name is in the source, so that no run of the base is reused."""
    tests, patch = CASES[case]
    with tempfile.TemporaryDirectory() as folder:
        root = write_files(Path(folder), {"shop.py": SOURCE.format(trial=trial), "test_shop.py": tests})
        began = time.monotonic()
        goal = client.wait(client.verify(patch.format(trial=trial), repo=root, test=PYTEST).id)
        return verdict_row(goal) | {"seconds": round(time.monotonic() - began, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--case", nargs="+", choices=CASES, default=["comment", "fix"])
    parser.add_argument("--redo", action="store_true", help="judge again the trials that have a row")
    options, ledger = parser.parse_args(), Ledger("flaky")
    with fresh_node(model="none") as client:
        for case in options.case:
            trials = [f"{case}/{number}" for number in range(options.trials)]
            for trial in trials:
                if options.redo or trial not in ledger.rows:
                    ledger.keep(trial, judge(client, case, trial))
            rows = [ledger.rows[trial] for trial in trials]
            counts = ", ".join(f"{n} {status}" for status, n in Counter(r["status"] for r in rows).items())
            print(f"{case}: {counts}; median {median(row['seconds'] for row in rows):.1f} s", flush=True)


if __name__ == "__main__":
    main()
