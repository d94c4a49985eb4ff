from threading import Event

import pytest

from genesis_cluster.core.proposers import near_miss
from genesis_cluster.core.proposers.near_miss import NearMissSearch
from genesis_cluster.core.proposers.rewrite.document import Document
from genesis_cluster.internal.search_pb2 import Candidate, Edit, Trial

SOURCE = """\
def untouched(n):
    return n + 1


def total(prices, cap):
    return 0
"""
TESTS = """
from shop import total

def test_total():
    assert total([1, 2], 5) == 3
    assert total([1, 5, 9], 5) == 6
    assert total([7, 2, 4], 4) == 6
"""
BODY = """result = 0
    for price in prices:
        if price < cap:
            result += price
    return result"""


class Model:
    """Answers with each body in turn. Its clock moves only when it answers, or a trial is run."""

    def __init__(self, project, *bodies, seconds=30, also=()):
        data = project.files["shop.py"]
        texts = [SOURCE.replace("return 0", body).splitlines() for body in bodies]
        edits = [[*also, *Document("shop.py", data).edits(lines)] for lines in texts]
        self.answers = [Candidate(edits=each, summary="rewrote total") for each in edits]
        self.seconds, self.now, self.observed = seconds, 0, []
        self.search = NearMissSearch(project.problem(), self, lambda: self.now)

    def propose(self, limit, cancel):
        self.now += self.seconds
        return [self.answers.pop(0)] if self.answers else None

    def observe(self, candidate, trial):
        self.observed.append(candidate)

    def tried(self, judge, trial_seconds=0.01):
        while (batch := self.search.propose(16, Event())) is not None:
            self.now += trial_seconds * len(batch)
            for candidate in batch:
                trial = judge(candidate)
                self.search.observe(candidate, trial)
                yield candidate, trial

    def first_pass(self, project):
        return next(candidate for candidate, trial in self.tried(project.trial) if trial.passed)


@pytest.fixture
def project(surveyed):
    return surveyed({"shop.py": SOURCE, "test_it.py": TESTS})


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_slip_in_the_models_new_code_is_repaired_without_asking_again(surveyed, newline):
    project = surveyed({"shop.py": SOURCE.replace("\n", newline).encode(), "test_it.py": TESTS})
    model = Model(project, BODY, "return 1")
    found = model.first_pass(project)
    expected = SOURCE.replace("return 0", BODY.replace("<", "<=")).replace("\n", newline)
    assert project.patched(found)["shop.py"] == expected.encode()
    assert found.blind and found.likelihood > 0 and found.summary.startswith("rewrote total, then ")
    assert len(model.answers) == len(model.observed) == 1


def test_a_file_that_the_model_created_is_searched_and_kept(project):
    created = Edit(path="rules.py", replacement=b"def cheap(price, cap):\n    return price < cap\n")
    body = "from rules import cheap\n    return sum(p for p in prices if cheap(p, cap))"
    model = Model(project, body, also=[created])
    project.files = {**project.files, "rules.py": b""}  # For the trials; the problem's snapshot lacks it.
    files = project.patched(model.first_pass(project))
    assert files["rules.py"] == created.replacement.replace(b"<", b"<=")
    assert body.encode() in files["shop.py"]


def test_the_search_stays_in_the_changed_function_and_never_undoes_the_patch(project):
    for candidate, _ in Model(project, "return 1").tried(lambda _: Trial()):
        patched = project.patched(candidate)["shop.py"]
        assert b"return n + 1\n" in patched and patched != project.files["shop.py"]


def test_the_failure_of_the_miss_supplies_values(project):
    tried = Model(project, "return 17").tried(lambda _: Trial(test="test_total", message="assert 17 == 4242"))
    assert any(b"return 4242" in project.patched(candidate)["shop.py"] for candidate, _ in tried)


@pytest.mark.parametrize(
    ("trial", "searched"),
    [(Trial(passed=True), 0), (Trial(), 5), (Trial(progress=1), 10), (Trial(fixed=["other"]), 20)],
)
def test_a_miss_that_got_further_is_searched_further(project, monkeypatch, trial, searched):
    monkeypatch.setattr(near_miss, "REACH", 5)
    assert len(list(Model(project, BODY).tried(lambda _: trial))) == 1 + searched


@pytest.mark.parametrize(("answer", "trial", "searched"), [(30, 2, 7), (30, 20, 0), (2, 0.15, 6)])
def test_the_search_takes_half_as_long_as_the_model_did(project, answer, trial, searched):
    assert len(list(Model(project, BODY, seconds=answer).tried(lambda _: Trial(), trial))) == 1 + searched
