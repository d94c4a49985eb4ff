"""How goals share the places in the queue and the workers."""

import itertools
import threading

import pytest

from genesis_cluster.core.planning.autoscaler import Autoscaler, WorkerSource
from genesis_cluster.core.planning.goal_queue import GoalQueue
from genesis_cluster.core.planning.planner import Planner
from genesis_cluster.core.planning.pool import Pool
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.errors import EnvironmentFault, Interrupted, TransientFault
from genesis_cluster.internal.evaluation_pb2 import BaselineRequest
from genesis_cluster.internal.testing_pb2 import TestReport
from genesis_cluster.v1.goal_pb2 import State
from genesis_cluster.v1.planner_pb2 import ReviseSnapshotRequest
from genesis_cluster.v1.workspace_pb2 import Snapshot
from tests.instance import FIXED, eventually, shapes, write


def test_a_project_with_one_goal_does_not_wait_behind_anothers_many():
    order, places = [], [0]
    turns = GoalQueue("test", lambda: places[0])
    for name in ("a1", "a2", "a3", "b1", "c1", "b2"):
        turns.add(name[0], lambda name=name: order.append(name))
    places[0] = 1
    turns.fill()
    eventually(lambda: len(order) == 6)
    assert order == ["a1", "b1", "c1", "a2", "b2", "a3"]


def test_a_goal_keeps_to_the_workers_that_know_it_and_takes_only_its_share():
    pool = Pool("wxyz")
    assert pool.share("a") == 4
    with pool.borrow("a") as first, pool.borrow("b") as second:
        pass
    with pool.borrow("b") as again:
        assert again == second != first
    assert (pool.share("a"), pool.release("b"), pool.share("a")) == (2, [second], 4)


def test_releasing_a_ticket_ends_its_wait_for_a_worker():
    pool = Pool()
    threading.Timer(0.05, pool.release, ["a"]).start()
    with pytest.raises(Interrupted), pool.borrow("a"):
        pass


def test_the_pool_grows_with_the_queue_replaces_the_lost_and_keeps_those_in_use():
    started, stopped, pool = [], [], Pool(["permanent"])

    def ping(worker):
        if worker == "w1":
            raise TransientFault("actor_unavailable", "gone")

    source = WorkerSource(lambda: started.append(f"w{len(started)}") or started[-1], ping, stopped.append)
    autoscaler = Autoscaler(pool, source, least=1, most=4, spare_seconds=0)
    eventually(lambda: autoscaler.adjust(goals=100) or len(pool.workers) == 4)
    assert (len(started), stopped) == (4, ["w1"])
    with pool.borrow("a"), pool.borrow("a") as busy:
        pass
    autoscaler.adjust(goals=0)
    assert pool.workers == ["permanent", busy]
    pool.release("a")
    autoscaler.adjust(goals=0)
    assert pool.workers == ["permanent"]


def test_goals_wait_for_a_worker_and_a_full_queue_refuses_more(in_process, tmp_path):
    workers, repo = in_process.services.pool.workers, shapes(tmp_path / "r")
    for worker in workers:
        in_process.services.pool.remove(worker)
    in_process.planner.close()
    in_process.planner = Planner(in_process.records, in_process.services, max_running=2, max_queue=2)
    first, second = in_process.submit(repo), in_process.submit(repo)
    with pytest.raises(EnvironmentFault, match="2 goals have not ended"):
        in_process.submit(repo)
    assert in_process.planner.submit(first, in_process.spec(repo), {}).state == State.STATE_QUEUED
    in_process.planner.cancel(second)
    in_process.services.pool.add(workers[0])
    in_process.planner.fill_places()
    assert in_process.until(first).patch


def test_a_changed_snapshot_is_made_from_the_last_and_laid_out_without_fetching_the_rest(
    in_process, tmp_path
):
    repo = write(shapes(tmp_path / "r"), {"gone.txt": "x"})
    old = in_process.spec(repo).workspace.snapshot
    write(repo, {"shapes.py": FIXED}).joinpath("gone.txt").unlink()
    new = in_process.spec(repo).workspace.snapshot
    changed = [file for file in in_process.records.load(Snapshot, new).files if file.path == "shapes.py"]
    assert (
        in_process.planner.revise_snapshot(
            ReviseSnapshotRequest(base=old, changed=changed, removed=["gone.txt"])
        )
        == new
    )
    with in_process.records.trees.checkout(old) as before, in_process.records.trees.checkout(new) as after:
        assert (before.path / "test_shapes.py").samefile(after.path / "test_shapes.py")
        assert after.files["shapes.py"] == FIXED.encode() != before.files["shapes.py"]


def test_tidying_beside_running_goals_spares_what_was_just_sent(in_process):
    in_process.planner.put_blobs([b"on its way into a goal"])
    in_process.planner.tidy()
    assert in_process.records.collect_garbage() == 1


@pytest.mark.parametrize(("broken_runs", "outcome"), [(1, "fine"), (99, "worker_differs")])
def test_a_worker_elsewhere_must_reproduce_the_baseline_but_may_meet_a_flaky_test(
    in_process, tmp_path, monkeypatch, broken_runs, outcome
):
    workspace, worker = in_process.spec(shapes(tmp_path / "r")).workspace, in_process.services.pool.workers[0]
    baseline = in_process.services.evaluator.take_baseline("t", BaselineRequest(workspace=workspace))
    runs = itertools.count()
    agreeing = TestReport(tests=baseline.report.tests)
    monkeypatch.setattr(Suite, "run", lambda *_: TestReport() if next(runs) < broken_runs else agreeing)
    worker.elsewhere = True
    try:
        worker.survey("t", workspace, baseline)
        found = "fine"
    except EnvironmentFault as fault:
        found = fault.code
    assert found == outcome
