import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.simulation.plants import PLANTS
from tests.instance import need

pytestmark = pytest.mark.slow


def simulate(*arguments):
    need(shutil.which("cc"), "a C compiler")
    command = [sys.executable, "-m", "benchmarks.simulation", *map(str, arguments)]
    return subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)


def traces(output):
    """Each ends with a line that has its seed, a hash of the scheduler's choices, and the result."""
    return re.findall(r"(?ms).*?^seed \d+ \(.*?$\n", output)


def test_a_few_seeds_pass_and_one_that_is_run_again_takes_the_same_course():
    run = simulate("--seed", 0, 1, 2, 0)
    first, *others, again = traces(run.stdout)
    assert run.returncode == 0, run.stdout + run.stderr
    assert first == again and first not in others
    assert "is accepted" in run.stdout and "has joined" in run.stdout


@pytest.mark.long
def test_a_seed_takes_the_same_course_in_another_process_and_after_other_seeds():
    seeds = range(20)
    forwards, backwards = (traces(simulate("--seed", *order).stdout) for order in (seeds, reversed(seeds)))
    assert len(forwards) == len(seeds) and forwards == backwards[::-1]


@pytest.mark.long
@pytest.mark.timeout(1200)
def test_every_planted_bug_is_caught():
    run = simulate("--plants")
    assert run.returncode == 0, run.stdout + run.stderr
    assert re.findall(r"(?m)^(\S+): seed \d+", run.stdout) == list(PLANTS)
