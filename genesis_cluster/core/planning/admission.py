"""Checks a submitted goal and gives it its first state."""

import math
import re
from pathlib import PurePath

from genesis_cluster.base.callers import OWNER
from genesis_cluster.base.project_names import project_name
from genesis_cluster.base.telemetry import traces
from genesis_cluster.config import Settings
from genesis_cluster.core.planning.kinds import SUBMITTED
from genesis_cluster.core.planning.records import Records, shield, snapshots_in
from genesis_cluster.core.planning.token_budget import tokens_allowed
from genesis_cluster.core.workspace.change import APPLIED_PATCH, UNAPPLIED_PATCH
from genesis_cluster.core.workspace.difference import change_too_large, changes_between
from genesis_cluster.core.workspace.patch_sides import sides_of_patch
from genesis_cluster.core.workspace.trees import check_snapshot
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.internal.search_pb2 import Candidate
from genesis_cluster.stored.goal_pb2 import GoalState
from genesis_cluster.v1.goal_pb2 import Goal, GoalSpec, PeerWork, State
from genesis_cluster.v1.workspace_pb2 import Changes, History, Snapshot, Workspace

MAX_DESCRIPTION = 100_000
# Every answer about the goal carries its diff.
MAX_DIFF_CHARACTERS = 32 << 20
# A test has to run at least for the baseline, the survey, a trial and the verdict.
TEST_RUNS_PER_GOAL = 5
SHORTEST_TEST_LIMIT = 2.0


def check_id(goal_id: str) -> None:
    if not re.fullmatch(r"[a-z0-9]{8,64}", goal_id):
        raise InputError(
            "bad_id", f"{goal_id[:80]!r} cannot be an id\nUse 8 to 64 lower-case letters and digits."
        )


def queue_full(max_queue: int) -> EnvironmentFault:
    return EnvironmentFault(
        "queue_full", f"{max_queue:,} goals have not ended yet\nTry again later, or raise max_queue."
    )


def admit(goal_id: str, spec: GoalSpec, records: Records) -> GoalState:
    _check(spec, records)
    shield(spec)
    spec.project = project_name(spec.project or PurePath(spec.workspace.environment.root).name)
    goal = Goal(
        id=goal_id,
        state=State.STATE_QUEUED,
        description=spec.description,
        repo=spec.workspace.environment.root,
        asked_by=spec.asked_by or OWNER,
    )
    if spec.HasField("on_peer"):
        goal.peer.MergeFrom(
            PeerWork(id=spec.on_peer.id, name=spec.on_peer.name, withheld=spec.on_peer.withheld)
        )
    goal.activity = "queued"
    goal.created.GetCurrentTime()
    goal.trace_id = traces.trace_id(traces.traceparent())
    state = GoalState(goal=goal, spec=spec, traceparent=traces.traceparent())
    defaults = Settings.model_construct()
    state.spec.faculties.CopyFrom(defaults.faculties())
    state.spec.faculties.MergeFrom(spec.faculties)
    state.spec.budget.max_seconds = spec.budget.max_seconds or defaults.max_seconds
    if spec.HasField("patch") or spec.head:
        changes = _read_head(state.spec, records) if spec.head else _read_patch(state.spec, records)
        state.goal.change = state.spec.change
        state.final.CopyFrom(records.keep_candidate(changes, SUBMITTED, Candidate(summary=state.spec.change)))
        if len(state.final.patch) > MAX_DIFF_CHARACTERS:
            raise change_too_large(f"makes a diff of over {MAX_DIFF_CHARACTERS >> 20} MB")
        state.spec.ClearField("patch")
        state.spec.ClearField("models")
    else:
        # Otherwise one hanging test would use up a short budget before the search begins.
        affordable = max(SHORTEST_TEST_LIMIT, state.spec.budget.max_seconds / TEST_RUNS_PER_GOAL)
        limits = state.spec.workspace.limits
        limits.test_seconds = min(limits.test_seconds or defaults.test_seconds, affordable)
        if (tokens := tokens_allowed(spec.budget, spec.models)) is not None:
            state.spec.budget.max_tokens = tokens
    return state


def check_workspace(workspace: Workspace, records: Records) -> None:
    if not workspace.environment.root.startswith("/"):
        raise InputError("bad_request", "the environment has no root\nGive the repository's absolute path.")
    limits = workspace.limits
    _check_seconds(
        run_seconds=limits.run_seconds,
        test_seconds=limits.test_seconds,
        slow_test_seconds=limits.slow_test_seconds,
        evidence_seconds=limits.evidence_seconds,
    )
    for name in snapshots_in(workspace):
        _check_uploaded(name, records)


def _check_uploaded(name: str, records: Records) -> None:
    snapshot = records.load(Snapshot, name)
    check_snapshot(snapshot)
    records.blobs.require(file.digest for file in snapshot.files)


def _read_head(spec: GoalSpec, records: Records) -> Changes:
    _check_uploaded(spec.head, records)
    spec.change = spec.change or "an uploaded change"
    with records.trees.checkout(spec.workspace.snapshot) as base, records.trees.checkout(spec.head) as head:
        return changes_between(base, head)


def _read_patch(spec: GoalSpec, records: Records) -> Changes:
    """If the snapshot holds the patch already, the spec is given the one without it."""
    with records.trees.checkout(spec.workspace.snapshot) as tree:
        base, head = sides_of_patch(spec.patch, tree)
        spec.change = spec.change or (UNAPPLIED_PATCH if base is tree else APPLIED_PATCH)
        if base is not tree:
            records.blobs.put(base.stored.values())
            spec.workspace.snapshot = records.keep(base.snapshot)
        return changes_between(base, head)


def _check(spec: GoalSpec, records: Records) -> None:
    if spec.HasField("patch") and spec.head:
        raise InputError("bad_request", "the goal has both a patch and a head\nGive one of them.")
    if max(len(spec.description), len(spec.change)) > MAX_DESCRIPTION:
        raise InputError("goal_too_long", f"the goal has over {MAX_DESCRIPTION:,} characters\nShorten it.")
    if not spec.workspace.environment.test_command.strip():
        raise InputError("bad_request", "the environment has no test command\nGive a shell string.")
    if spec.agents and (spec.HasField("patch") or spec.head or spec.models.endpoints):
        raise InputError("bad_request", "the goal has agents, and a change or a model too\nGive one of them.")
    _check_seconds(max_seconds=spec.budget.max_seconds)
    check_workspace(spec.workspace, records)
    if spec.history:
        records.load(History, spec.history)
    if spec.HasField("on_peer"):
        _check_on_peer(spec, records)


def _check_on_peer(spec: GoalSpec, records: Records) -> None:
    copy = spec.on_peer
    if spec.agents or spec.models.endpoints or spec.HasField("patch") or (spec.head and spec.hidden_tests):
        raise InputError(
            "bad_request",
            "a peer cannot be given agents, models, a bare patch or hidden tests\n"
            "Leave them or `on_peer` out.",
        )
    if not (copy.id and copy.workspace.environment.HasField("kit")) or bool(copy.head) != bool(spec.head):
        raise InputError(
            "bad_request", "`on_peer` lacks its peer, its kit or its head\ngoal.proto describes it."
        )
    check_workspace(copy.workspace, records)
    if copy.head:
        _check_uploaded(copy.head, records)


def _check_seconds(**fields: float) -> None:
    for name, seconds in fields.items():
        if not 0 <= seconds < math.inf:
            raise InputError(
                "bad_request", f"{name} cannot be {seconds}\nGive a positive number, or leave it out."
            )
