"""Candidates a second through the node, against launching pytest for each, with one worker and with two.

With `--pause`, the failing test also waits, so that the cores are not what limits two workers.
"""

import argparse
import inspect
import subprocess
import tempfile
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from pathlib import Path

import numpy

from benchmarks.harness import PYTEST, fresh_node, write_files

SEARCH_SECONDS = 15
BARE_RUNS = 15
ROUNDS = 3
# The standard library's textwrap, and a test that no edit can satisfy, so that the search runs on.
FILES = {
    "wrapping.py": inspect.getsource(textwrap),
    "test_wrapping.py": """\
from wrapping import fill

def test_fill():
    assert len(fill("the quick brown fox jumps over a well-known dog " * 2, 20, max_lines=4)) == 0.5

def test_short_text_is_left_alone():
    assert fill("short") == "short"
""",
}


def bare_rate(repo: Path, runners: int) -> float:
    def run(_: int) -> None:
        assert subprocess.run(PYTEST, shell=True, cwd=repo, capture_output=True).returncode == 1

    run(0)
    began = time.perf_counter()
    with ThreadPoolExecutor(runners) as threads:
        list(threads.map(run, range(BARE_RUNS * runners)))
    return BARE_RUNS * runners / (time.perf_counter() - began)


def progress(repo: Path, workers: int, seconds: float) -> tuple[list[int], list[float]]:
    """Candidates tried and seconds spent, with the warm runners' start, proposing and checkpoints."""
    with fresh_node(model="none", workers=workers, max_seconds=seconds) as client:
        goal = client.wait(client.solve(repo=repo, test=PYTEST).id)
        lines = [line for line in client.journal(goal.id) if line.event in ("surveyed", "batch_tried")]
    counts = accumulate((int(line.summary.split()[1]) for line in lines[1:]), initial=0)
    return list(counts), [
        (line.time.ToDatetime() - lines[0].time.ToDatetime()).total_seconds() for line in lines
    ]


def genesis_rates(repo: Path, search_seconds: float) -> list[float]:
    """Over the same candidates, since those further down the ranking hang more often."""
    runs = [progress(repo, workers, search_seconds) for workers in (1, 2)]
    shared = min(counts[-1] for counts, _ in runs)
    return [shared / float(numpy.interp(shared, counts, seconds)) for counts, seconds in runs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--seconds", type=float, default=SEARCH_SECONDS, help="of each search")
    parser.add_argument("--pause", type=float, default=0, help="seconds that the failing test waits")
    options = parser.parse_args()
    tests = FILES["test_wrapping.py"]
    if options.pause:
        tests = "import time\n" + tests.replace(
            "test_fill():\n", f"test_fill():\n    time.sleep({options.pause})\n"
        )
    with tempfile.TemporaryDirectory() as folder:
        repo = write_files(Path(folder), FILES | {"test_wrapping.py": tests})
        rounds = [
            ([bare_rate(repo, count) for count in (1, 2)], genesis_rates(repo, options.seconds))
            for _ in range(options.rounds)
        ]
    bare, genesis = numpy.median(rounds, axis=0)
    for count, plain, warm in zip((1, 2), bare, genesis, strict=True):
        print(f"{count} at a time: pytest {plain:.1f}/s, Genesis {warm:.0f}/s, {warm / plain:.0f} times")
    plain, warm = bare[1] / bare[0], genesis[1] / genesis[0]
    print(f"gain from the second: pytest {plain:.2f}, Genesis {warm:.2f}, {warm / plain:.0%}")


if __name__ == "__main__":
    main()
