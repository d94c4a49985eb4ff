"""A goal driven by a plain function, with an evaluator and a pool alone."""

import subprocess
import sys

import pytest

from genesis_cluster.core.planning.admission import admit
from genesis_cluster.core.planning.goal_run import run_goal
from genesis_cluster.core.planning.kinds import GoalKind, kind_of
from genesis_cluster.core.planning.pool import Pool
from genesis_cluster.core.planning.services import Services
from genesis_cluster.v1.goal_pb2 import Status
from tests.instance import FIX, shapes


def admitted(in_process, tmp_path, **fields):
    return admit("goal1234", in_process.spec(shapes(tmp_path / "repo"), **fields), in_process.records)


def test_a_change_is_verified_by_the_evaluator_alone_and_each_event_is_stored(in_process, tmp_path):
    state, seen, goals = admitted(in_process, tmp_path, patch=FIX.encode()), [], in_process.records.goals
    ended = run_goal(state, in_process.records, Services(in_process.services.evaluator, Pool()), seen.append)
    assert (kind_of(ended), ended.goal.status) == (GoalKind.VERIFY, Status.STATUS_VERIFIED)
    assert [event.WhichOneof("what") for event in goals.journal("goal1234")] == ["started", "judged"]
    assert seen[-1] == ended == goals.get("goal1234")
    assert goals.episodes_due() == [ended]


def test_a_bug_is_repaired_with_no_faculty(in_process, tmp_path):
    services = Services(in_process.services.evaluator, in_process.services.pool)
    ended = run_goal(admitted(in_process, tmp_path), in_process.records, services)
    assert (kind_of(ended), ended.goal.status) == (GoalKind.SOLVE, Status.STATUS_VERIFIED)


def test_ctrl_c_leaves_the_goal_cancelled(in_process, tmp_path, monkeypatch):
    def interrupted(lease_id, request):
        raise KeyboardInterrupt

    monkeypatch.setattr(in_process.services.evaluator, "evaluate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_goal(admitted(in_process, tmp_path, patch=FIX.encode()), in_process.records, in_process.services)
    assert in_process.records.goals.get("goal1234").goal.status == Status.STATUS_CANCELLED


def test_the_way_of_a_verdict_loads_no_proposer_no_model_code_and_no_faculty():
    program = "import sys; from genesis_cluster.core.planning import admission, goal_run; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    ours = tuple(f"genesis_cluster.{name}" for name in ("core.proposers", "core.models", "faculties"))
    assert [name for name in loaded if name.startswith((*ours, "ray", "grpc", "numpy"))] == []
