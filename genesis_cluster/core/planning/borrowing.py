"""The step of a goal that a peer works on. What comes back from a search is only a candidate."""

import time

from genesis_cluster.base.secrets.secret_files import is_secret_file
from genesis_cluster.core.planning.admission import MAX_DIFF_CHARACTERS
from genesis_cluster.core.planning.kinds import PEER
from genesis_cluster.core.planning.lease import Lease
from genesis_cluster.core.planning.peer_patch import with_secrets_restored
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Lenders
from genesis_cluster.core.workspace.patch import parse_patch
from genesis_cluster.core.workspace.project_secrets import ProjectSecrets
from genesis_cluster.errors import EnvironmentFault, InputError, Interrupted
from genesis_cluster.internal.lending_pb2 import Answer, Borrowing, Order, PeerNews
from genesis_cluster.internal.search_pb2 import Candidate
from genesis_cluster.stored.goal_pb2 import Event, GoalState, PeerAnswered, PeerReported, StoredCandidate
from genesis_cluster.v1.goal_pb2 import GoalSpec
from genesis_cluster.v1.workspace_pb2 import FileState

# Each report is a checkpoint, and the peer chooses how often its words change. So they get ever rarer.
SECONDS_BETWEEN_REPORTS = 0.1


def order_of(spec: GoalSpec) -> Order:
    """All that the peer is told."""
    return Order(
        description=spec.description,
        workspace=spec.on_peer.workspace,
        head=spec.on_peer.head,
        protect=spec.protect,
        targets=spec.targets,
        allow=spec.allow,
        budget=spec.budget,
        seed=spec.seed,
        use_model=spec.on_peer.use_model,
    )


def ask_peer(state: GoalState, lenders: Lenders | None, records: Records, lease: Lease) -> Event:
    """Until the peer has something new to report."""
    if not lenders:
        raise EnvironmentFault(
            "faculty_off", "peers are switched off\nTake them out of the setting `without`."
        )
    borrowing = Borrowing(
        goal=state.goal.id,
        peer=state.spec.on_peer.id,
        order=order_of(state.spec),
        accepted=state.peer_accepted,
    )
    due = time.monotonic() + SECONDS_BETWEEN_REPORTS * state.version
    while not lease.cancel.is_set():
        news = lenders.advance(borrowing)
        if news.HasField("answer"):
            return Event(peer_answered=_answered(news, state, records))
        is_news = news.activity not in ("", state.goal.activity) and time.monotonic() >= due
        if is_news or news.accepted > state.peer_accepted:
            return Event(peer_reported=PeerReported(activity=news.activity, accepted=news.accepted))
    raise Interrupted


def _answered(news: PeerNews, state: GoalState, records: Records) -> PeerAnswered:
    answered = PeerAnswered(result=news.answer.goal, verdict=news.verdict if state.spec.head else None)
    answered.result.ClearField("patch")
    if news.answer.goal.patch and not state.spec.head:
        try:
            answered.candidate.CopyFrom(_candidate(news.answer, state, records))
        except InputError as error:
            answered.result.ClearField("status")
            answered.result.reasons[:] = [f"its patch cannot be used here: {error.message.splitlines()[0]}"]
    return answered


def _candidate(answer: Answer, state: GoalState, records: Records) -> StoredCandidate:
    workspace, peer = state.spec.workspace, state.spec.on_peer
    with records.trees.checkout(peer.workspace.snapshot) as copy:
        changes = parse_patch(answer.goal.patch.encode(), copy)
    with records.trees.checkout(workspace.snapshot) as tree:
        changes = with_secrets_restored(changes, tree)
        known = ProjectSecrets(tree, workspace.environment).known

    def secrets_in(file: FileState) -> int:
        return len(known.in_code(file.content.decode(errors="replace")))

    for before, after in zip(changes.before, changes.after, strict=True):
        # A diff can copy a file that its author has never seen.
        if is_secret_file(after.path) or secrets_in(after) > secrets_in(before):
            raise InputError("bad_patch", f"it changes or copies a secret, in {after.path}")
    called = f"peer {peer.name or peer.id}"
    # Nobody here meant it, so the evaluator asks as much of it as of a blind edit.
    kept = records.keep_candidate(
        changes, PEER, Candidate(summary=f"the patch of {called}", blind=True, likelihood=1)
    )
    if len(kept.patch) > MAX_DIFF_CHARACTERS:
        raise InputError("patch_too_large", f"it is over {MAX_DIFF_CHARACTERS >> 20} MB")
    # Its rivals stayed there. A doubt can only lower the status.
    kept.doubts.extend(f"{called} says: {doubt}" for doubt in answer.doubts)
    return kept
