"""What a goal leaves in memory and to learning, and what it takes from memory."""

from concurrent.futures import Future, wait
from contextlib import suppress
from threading import Event, Lock

from genesis_cluster.base.enums import enum_name
from genesis_cluster.base.ids import episode_id
from genesis_cluster.base.secrets.known_secrets import KnownSecrets
from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.base.secrets.secret_files import without_secret_files
from genesis_cluster.core.planning import patience
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.ports import Advisor, Memories
from genesis_cluster.errors import GenesisError
from genesis_cluster.internal.testing_pb2 import Baseline
from genesis_cluster.stored.goal_pb2 import GoalState
from genesis_cluster.v1 import memory_pb2 as pb
from genesis_cluster.v1.goal_pb2 import Goal, GoalSpec, Status

NAMES_KEPT = 3
DIFF_LINES_KEPT = 12
SCANNED_CHARACTERS = 100_000
CONFIDENCE = {Status.STATUS_VERIFIED: 0.95, Status.STATUS_NEEDS_REVIEW: 0.6}


def wake(memory: Memories) -> None:
    """Have memory start while the goal's tests do."""
    patience.in_background(None, "memory", lambda: memory.prepare_embedder(pb.PrepareEmbedderRequest()))


def recall(memory: Memories, spec: GoalSpec, baseline: Baseline, cancel: Event) -> str:
    query = f"{spec.description[:2000]}\n{_failures(baseline)}".strip()
    request = pb.GetCapsuleRequest(query=query, project=spec.project)
    seconds = patience.patience_of(spec, patience.PATIENCE_SECONDS)
    return patience.answer_or("", "memory", lambda: memory.capsule(request).text, seconds, cancel)


class Episodes:
    """The checkpoint that ends a goal also notes that its episode is due, so a crash loses none.

    One that learning or memory does not take stays due, and is tried again when the next goal ends.
    """

    def __init__(self, records: Records, memory: Memories, advisor: Advisor) -> None:
        self._advisor = advisor
        self._records = records
        self._memory = memory
        self._writing = Lock()
        self._next_writer = Lock()
        """Held by a writer that has not begun. It will see all that is due, so one is enough."""
        self._written: list[Future[None]] = []

    def write_due(self) -> None:
        """In the background."""
        if self._records.goals.ids_due() and self._next_writer.acquire(blocking=False):
            self._written = [patience.in_background(None, "episodes", self._write)]

    def settle(self) -> None:
        wait(self._written, patience.PATIENCE_SECONDS)

    def _write(self) -> None:
        with self._writing:
            self._next_writer.release()
            due = self._records.goals.episodes_due()
            try:
                # First, so that schemas are learned even while memory is out of order.
                for state in due:
                    if not state.HasField("repository"):
                        self._review(state)
                for state in due:
                    if not state.HasField("repository") or self._find_project(state):
                        self._remember(state)
            finally:
                self._report_uses()

    def _find_project(self, state: GoalState) -> bool:
        """For a goal that ran without a node. False while a client has yet to settle a project from 0.1.0."""
        found = self._memory.find_project(pb.FindProjectRequest(repository=state.repository))
        if not found.unassigned:
            self._records.goals.set_project(state, found.project or state.spec.project)
        self._review(state)
        return not found.unassigned

    def _review(self, state: GoalState) -> None:
        if not (state.goal.change and self._is_collected(state)):
            self._advisor.review(state)

    def _remember(self, state: GoalState) -> None:
        baseline = Baseline()
        if self._is_collected(state):
            state.goal.ClearField("patch")
            state.goal.ClearField("reasons")
        else:
            with suppress(GenesisError):
                baseline = self._records.load(Baseline, state.baseline)
        episode = episode_of(state, baseline, self._records.known_secrets(state.spec.workspace))
        self._memory.import_(pb.ImportRequest(project=state.spec.project, memories=[episode]))
        self._records.goals.episode_written(state.goal.id)

    def _report_uses(self) -> None:
        goals = self._records.goals
        for goal_id, undone in goals.uses_due():
            if not self._is_collected(state := goals.find(goal_id)):
                self._advisor.note_use(state, undone)
            goals.use_reported(goal_id)

    def _is_collected(self, state: GoalState) -> bool:
        """Without its snapshot the project's secrets are unknown, so none of its code may be passed on."""
        return bool(self._records.blobs.missing([state.spec.workspace.snapshot]))


def episode_of(state: GoalState, baseline: Baseline, known: KnownSecrets) -> pb.Memory:
    """Memories reach embedders, peers and other goals' models, which do not know this project's secrets."""
    goal = state.goal
    status = enum_name(Status, goal.status)
    if goal.HasField("peer"):
        goal = _without_peers_words(goal)
    if by_peer := goal.peer.HasField("verdict"):
        status = f"{status} by peer {goal.peer.id}"
    # The outcome and the patch come first, since a capsule may cut the rest.
    fixed = ", ".join(name[:200] for name in goal.evidence.fixed[:NAMES_KEPT])
    subject = " ".join(goal.description.split())[:300] or _names(baseline) or fixed or goal.change[:300]
    lines = [f"{status}: {subject or 'a goal'}"]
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
        tags=filter(None, (enum_name(Status, goal.status), goal.proposer)),
        source=f"goal {goal.id}",
        confidence=0.5 if by_peer else CONFIDENCE.get(goal.status, 0.5),
        time=goal.created,
        surprise=goal.surprise if state.spec.faculties.surprise else 0,
    )


def _without_peers_words(goal: Goal) -> Goal:
    """An episode counts as this instance's own, and so reaches prompts whether or not the peer is trusted."""
    own = Goal.FromString(goal.SerializeToString())
    own.ClearField("reasons")
    if goal.peer.HasField("verdict"):
        own.ClearField("evidence")
    elif goal.status not in CONFIDENCE:
        own.ClearField("patch")
    return own


def _names(baseline: Baseline) -> str:
    return ", ".join(name[:200] for name in baseline.acceptance.targets[:NAMES_KEPT])


def _failures(baseline: Baseline) -> str:
    targets = set(baseline.acceptance.targets[:NAMES_KEPT])
    failing = [test for test in baseline.report.tests if test.id in targets]
    return "\n".join(f"{test.id[:200]} failed: {' '.join(test.message.split())[:200]}" for test in failing)
