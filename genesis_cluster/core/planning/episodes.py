"""What a goal leaves in memory and to learning, and what it takes from memory."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from threading import Event

from genesis_cluster.base.enums import enum_name
from genesis_cluster.base.ids import episode_id
from genesis_cluster.base.secrets.known_secrets import KnownSecrets
from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.base.secrets.secret_files import without_secret_files
from genesis_cluster.base.telemetry.traces import carried
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.ports import Advisor, Memories
from genesis_cluster.errors import GenesisError
from genesis_cluster.internal.testing_pb2 import Baseline
from genesis_cluster.stored.goal_pb2 import GoalState
from genesis_cluster.v1 import memory_pb2 as pb
from genesis_cluster.v1.goal_pb2 import Status

log = logging.getLogger(__name__)

# A goal waits this long for memory, and then does without.
PATIENCE_SECONDS = 10
NAMES_KEPT = 3
DIFF_LINES_KEPT = 12
SCANNED_CHARACTERS = 100_000
CONFIDENCE = {Status.STATUS_VERIFIED: 0.95, Status.STATUS_NEEDS_REVIEW: 0.6}


class Episodes:
    """The checkpoint that ends a goal also notes that its episode is due, so a crash loses none."""

    def __init__(self, records: Records, memory: Memories, advisor: Advisor) -> None:
        self._advisor = advisor
        self._records = records
        self._memory = memory
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="episodes")
        self._readers = ThreadPoolExecutor(4, thread_name_prefix="recall")
        self._written: Future[None] = Future()
        self._written.set_result(None)

    def wake(self) -> None:
        """Have memory start while the goal's tests do."""
        self._readers.submit(self._memory.prepare_embedder, pb.PrepareEmbedderRequest())

    def write_due(self) -> None:
        if self._records.goals.episodes_due():
            self._written = self._writer.submit(self._write)

    def settle(self) -> None:
        wait([self._written], PATIENCE_SECONDS)

    def recall(self, state: GoalState, baseline: Baseline, cancel: Event) -> str:
        query = f"{state.spec.description[:2000]}\n{_failures(baseline)}".strip()
        request = pb.GetCapsuleRequest(query=query, project=state.spec.project)
        answer, deadline = (
            self._readers.submit(carried(self._memory.capsule), request),
            time.monotonic() + PATIENCE_SECONDS,
        )
        while not wait([answer], 0.1).done:
            if cancel.is_set() or time.monotonic() > deadline:
                return ""
        with suppress(GenesisError):
            return answer.result().text
        return ""

    def close(self) -> None:
        self.settle()
        for threads in (self._writer, self._readers):
            threads.shutdown(wait=False, cancel_futures=True)

    def _write(self) -> None:
        try:
            due = self._records.goals.episodes_due()
            # First, so that schemas are learned even while memory is out of order.
            for state in due:
                self._advisor.review(state)
            for state in due:
                baseline = Baseline()
                with suppress(GenesisError):
                    baseline = self._records.load(Baseline, state.baseline)
                episode = episode_of(state, baseline, self._records.known_secrets(state.spec.workspace))
                self._memory.import_(pb.ImportRequest(project=state.spec.project, memories=[episode]))
                self._records.goals.episode_written(state.goal.id)
        except GenesisError as error:
            log.warning("an episode waits for the next goal: %s", error)


def episode_of(state: GoalState, baseline: Baseline, known: KnownSecrets) -> pb.Memory:
    """Memories reach embedders, peers and other goals' models, which do not know this project's secrets."""
    goal = state.goal
    status = enum_name(Status, goal.status)
    # The outcome and the patch come first, since a capsule may cut the rest.
    lines = [f"{status}: {' '.join(goal.description.split())[:300] or _names(baseline) or 'a goal'}"]
    # Which patch the hidden tests refused must not guide a later search.
    if not (state.spec.hidden_tests and goal.status == Status.STATUS_REJECTED):
        patch = redact(known.redact(without_secret_files(goal.patch)[:SCANNED_CHARACTERS]))
        changed = [line for line in patch.splitlines() if line.startswith(("+", "-")) and line[:4] != "--- "]
        lines += [line.removeprefix("+++ b/")[:160] for line in changed[:DIFF_LINES_KEPT]]
        lines += [reason[:300] for reason in goal.reasons[:NAMES_KEPT]]
    return pb.Memory(
        id=episode_id(goal.id),
        text=known.redact("\n".join([*lines, _failures(baseline)])).strip(),
        kind=pb.Kind.KIND_EPISODE,
        tags=filter(None, (status, goal.proposer)),
        source=f"goal {goal.id}",
        confidence=CONFIDENCE.get(goal.status, 0.5),
        time=goal.created,
        surprise=goal.surprise if state.spec.faculties.surprise else 0,
    )


def _names(baseline: Baseline) -> str:
    return ", ".join(name[:200] for name in baseline.acceptance.targets[:NAMES_KEPT])


def _failures(baseline: Baseline) -> str:
    targets = set(baseline.acceptance.targets[:NAMES_KEPT])
    failing = [test for test in baseline.report.tests if test.id in targets]
    return "\n".join(f"{test.id[:200]} failed: {' '.join(test.message.split())[:200]}" for test in failing)
