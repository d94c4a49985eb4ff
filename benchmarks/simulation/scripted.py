"""The work behind the ports: test runs, proposals and embeddings. It takes simulated time, and can fail."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from random import Random
from threading import Event

import numpy as np

from benchmarks.simulation.scheduler import scheduler
from genesis_cluster.core.planning.proposer_registry import PROPOSERS, ProposerInputs
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.core.workspace.trees import Trees
from genesis_cluster.errors import Interrupted
from genesis_cluster.faculties.memory import index
from genesis_cluster.internal import evaluation_pb2 as evaluation
from genesis_cluster.internal.search_pb2 import Candidate, Edit, Trial
from genesis_cluster.internal.testing_pb2 import Acceptance, Baseline, TestReport
from genesis_cluster.v1.goal_pb2 import Status
from genesis_cluster.v1.workspace_pb2 import Snapshot, Workspace

SOURCE, TEST = "shop.py", "test_shop.py::test_total"
# What a patch says decides its fate. Only a miss fails its trial.
GOOD, CHEAT, MISS = b"good", b"cheat", b"miss"
LONGEST_RUN_SECONDS = 0.8


def proposals(seed: int) -> list[bytes]:
    random = Random(seed)
    return random.choices((MISS, CHEAT, GOOD), (4, 1, 2), k=random.randint(1, 5))


class Proposer:
    def __init__(self, inputs: ProposerInputs) -> None:
        self._texts = enumerate(proposals(inputs.problem.seed))

    def propose(self, limit: int, cancel: Event) -> list[Candidate] | None:
        texts = [b"# %s %d\n" % (text, number) for number, text in islice(self._texts, 2)]
        return [Candidate(edits=[Edit(path=SOURCE, replacement=text)]) for text in texts] or None

    def observe(self, candidate: Candidate, trial: Trial) -> None:
        """Its proposals are fixed."""


class Model:
    """No scripted proposer asks it anything. A goal that names it needs a key, and recalls memories."""

    context_tokens = 8000


class Encoder:
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        signs = [[zlib.crc32(text.encode()) >> bit & 1 for bit in range(16)] for text in texts]
        return (np.array(signs, np.float32) - 0.5) / 2


class KeywordIndex:
    """The real one has native threads, which no seed controls. It is never stored."""

    def add(self, row: int, terms: Sequence[str]) -> None:
        pass

    def remove(self, row: int) -> None:
        pass

    def search(self, terms: Sequence[str], limit: int) -> tuple[list[int], list[float]]:
        return [], []


class Sandboxes:
    """The evaluator, and the workers too."""

    def __init__(self, trees: Trees) -> None:
        self._trees = trees
        self._released = defaultdict[str, Event](Event)

    def take_baseline(self, lease_id: str, request: evaluation.BaselineRequest) -> Baseline:
        self._run(lease_id, request.workspace)
        return Baseline(acceptance=Acceptance(targets=[TEST]))

    def survey(self, lease_id: str, workspace: Workspace, baseline: Baseline) -> TestReport:
        self._run(lease_id)
        return TestReport(finished=True)

    def try_candidates(self, lease_id: str, candidates: Sequence[Candidate], cold: bool) -> list[Trial]:
        self._run(lease_id)
        return [Trial(passed=MISS not in each.edits[0].replacement, test=TEST) for each in candidates]

    def compare(self, lease_id: str, request: evaluation.CompareRequest) -> evaluation.Comparison:
        self._run(lease_id)
        standings = [evaluation.Standing(rival=number) for number in range(len(request.rivals))]
        return evaluation.Comparison(standings=standings)

    def evaluate(self, lease_id: str, request: evaluation.EvaluateRequest) -> evaluation.Verdict:
        self._run(lease_id, request.workspace)
        is_good = any(file.content.startswith(b"# " + GOOD) for file in request.changes.after)
        return evaluation.Verdict(status=Status.STATUS_VERIFIED if is_good else Status.STATUS_REJECTED)

    def release(self, lease_id: str) -> None:
        self._released[lease_id].set()

    def release_all(self) -> None:
        for lease_id in list(self._released):
            self.release(lease_id)

    def release_unused_tests(self, in_use: Sequence[str]) -> None:
        """No goal has hidden tests."""

    def _run(self, lease_id: str, workspace: Workspace | None = None) -> None:
        if workspace:
            self._check_files(workspace.snapshot)
        if self._released[lease_id].wait(LONGEST_RUN_SECONDS * scheduler.random.random()):
            raise Interrupted

    def _check_files(self, snapshot_id: str) -> None:
        with self._trees.checkout(snapshot_id) as tree:
            found = Snapshot()
            found.CopyFrom(tree.snapshot)
            for file in found.files:
                path = tree.path / file.path
                file.digest = digest(path.read_bytes()) if path.exists() else ""
        if digest(found.SerializeToString()) != snapshot_id:
            scheduler.fail(
                "right result", f"tests would run on other files than snapshot {snapshot_id[:8]}'s"
            )


def install() -> None:
    vars(index).update(KeywordIndex=KeywordIndex)
    PROPOSERS.update({name: replace(role, open=Proposer) for name, role in PROPOSERS.items()})
