"""Which machine of a cluster evaluates what. The machines are stand-ins that run no tests."""

import threading
from contextlib import ExitStack

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.core.evaluation.cluster import dispatcher, pool
from genesis_cluster.core.evaluation.cluster.member import Member, own_scratch
from genesis_cluster.core.evaluation.cluster.places import Needs, hosts_on
from genesis_cluster.core.evaluation.hidden import judge
from genesis_cluster.core.workspace import shared_batches
from genesis_cluster.errors import GenesisError, Interrupted, TransientFault
from genesis_cluster.internal.evaluation_pb2 import BaselineRequest, EvaluateRequest, HiddenResult, Verdict
from genesis_cluster.internal.testing_pb2 import Baseline, TestReport
from genesis_cluster.v1.workspace_pb2 import FileState, Isolation, Workspace
from tests.evaluation.stand_in_cluster import StandInCluster
from tests.instance import eventually

WORKSPACE = Workspace(snapshot="base", environment={"kit": {"snapshot": "kit"}})


class Reporting(Member):
    """Its verdict names it, and the machine whose baseline it was given."""

    is_dead = False

    def __init__(self, name, machine, trees, scratch, head, split_seconds):
        super().__init__(name, machine, trees, scratch, head, split_seconds)
        self.name = name

    def take_baseline(self, lease_id, request):
        return Baseline(report=TestReport(output=self.name), sandbox_runs=2)

    def evaluate(self, lease_id, request):
        if self.is_dead:
            raise TransientFault("actor_unavailable", "gone")
        if request.hidden_tests:
            judge(self._hidden, request.hidden_tests, request.changes.after, lambda _: HiddenResult(passed=1))
        return Verdict(reasons=[self.name, request.baseline.report.output])


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "HOSTS_SECONDS", 0.0)
    monkeypatch.setattr(dispatcher, "Member", Reporting)
    monkeypatch.setattr("genesis_cluster.base.integrity.Manifest.objection", lambda _: "")

    def make(head, host, machine):
        cluster.members[host.name] = Reporting(host.name, machine, None, tmp_path / "scratch", head, 0)
        return cluster.members[host.name]

    cluster = StandInCluster(make)
    cluster.members = {}
    cluster.open(None, Home(tmp_path), spare_seconds=0.001)
    yield cluster
    cluster.dispatcher.close()


def verdict_of(cluster, lease="a", workspace=WORKSPACE, **fields):
    return cluster.dispatcher.evaluate(lease, EvaluateRequest(workspace=workspace, **fields))


def start_all(cluster):
    slots = sum(host.slots for host in cluster.machines)
    eventually(lambda: cluster.dispatcher.pool.expect(slots) == slots)


def test_the_pool_follows_the_queue_and_asks_for_machines_only_when_it_has_too_few(cluster):
    members = cluster.dispatcher.pool
    for name in "abc":
        cluster.add(name, slots=2)
    eventually(lambda: members.expect(3) == 4)
    members.adjust()
    assert (cluster.started, cluster.asked_for) == (["a", "b"], [])
    eventually(lambda: members.expect(100) == 6)
    members.adjust()
    holder = verdict_of(cluster, "kept").reasons[0]
    members.expect(0)
    eventually(lambda: members.adjust() or len(cluster.stopped) == 2)
    assert (holder not in [each.name for each in cluster.stopped], cluster.asked_for) == (True, [64, 0])
    cluster.dispatcher.release("kept")
    eventually(lambda: members.adjust() or len(cluster.stopped) == 3)


def test_verdicts_spread_over_the_machines_and_parts_take_only_what_is_left(cluster):
    members = cluster.dispatcher.pool
    for name, kind in zip("abcd", ("usual", "usual", "usual", "other"), strict=True):
        cluster.add(name, kind)
    start_all(cluster)
    with ExitStack() as held:
        busy = {held.enter_context(members.place(lease, Needs(kind="usual"))).host.name for lease in "xy"}
        assert (len(busy), members.room_for_parts("usual", 9)) == (2, 2)
        first, second, third = (held.enter_context(members.place_for_part("usual")) for _ in range(3))
        assert ({first.host.name, second.host.name}, third) == (set("abc") - busy, None)


def test_a_goal_keeps_to_its_kind_of_machine_or_has_its_baseline_taken_again(cluster):
    cluster.add("arm", "arm")
    baseline = cluster.dispatcher.take_baseline("a", BaselineRequest(workspace=WORKSPACE))
    cluster.add("x86", "x86", slots=4)
    cluster.add("arm2", "arm")
    start_all(cluster)
    cluster.remove("arm")
    assert verdict_of(cluster, baseline=baseline).reasons == ["arm2", "arm"]
    cluster.remove("arm2")
    verdicts = [verdict_of(cluster, baseline=baseline) for _ in range(2)]
    assert [(each.reasons, each.sandbox_runs) for each in verdicts] == [(["x86"] * 2, 2), (["x86"] * 2, 0)]


def test_a_cached_baseline_serves_only_machines_of_its_kind(cluster):
    for name, kind in (("a", "arm"), ("b", "arm"), ("c", "x86")):
        cluster.add(name, kind)
    start_all(cluster)
    cluster.members["a"]._cache.put(WORKSPACE, TestReport(runs=1))
    assert [cluster.members[name]._cache.get(WORKSPACE) for name in "bc"] == [TestReport(runs=1), None]


def test_the_head_takes_what_no_other_machine_can(cluster):
    assert (cluster.dispatcher.pool.expect(5), verdict_of(cluster).reasons[0]) == (2, "head")
    cluster.add("other version", code="theirs")
    assert (verdict_of(cluster).reasons[0], cluster.started) == ("head", ["other version"])
    cluster.add("a")
    assert verdict_of(cluster).reasons[0] == "a"
    without_kit = Workspace(snapshot="base")
    in_bubblewrap = Workspace(
        environment=WORKSPACE.environment, limits={"isolation": Isolation.ISOLATION_BUBBLEWRAP}
    )
    assert {verdict_of(cluster, workspace=each).reasons[0] for each in (without_kit, in_bubblewrap)} == {
        "head"
    }


def test_hidden_tests_are_lent_only_to_a_labelled_machine_and_judge_one_patch(cluster):
    def judged_by(handle, text="a"):
        return verdict_of(cluster, hidden_tests=handle, changes={"after": [{"path": text}]}).reasons[0]

    first, second = (cluster.dispatcher.hold_tests([FileState(path="test_it.py")]) for _ in range(2))
    cluster.add("plain", slots=4)
    start_all(cluster)
    assert judged_by(first) == "head"
    with pytest.raises(GenesisError, match="not lent to plain"):
        cluster.dispatcher.claim_tests("plain", second, "digest")
    cluster.add("labelled", trusted=True)
    assert judged_by(second) == "labelled"
    with pytest.raises(GenesisError, match="judged another patch"):
        judged_by(second, "b")


def test_a_dead_evaluator_is_dropped_and_one_that_had_hidden_tests_is_replaced_at_once(cluster):
    cluster.add("a", trusted=True)
    start_all(cluster)
    cluster.members["a"].is_dead = True
    handle = cluster.dispatcher.hold_tests([FileState(path="test_it.py")])
    with pytest.raises(TransientFault):
        verdict_of(cluster, hidden_tests=handle)
    assert (cluster.started, len(cluster.stopped)) == (["a", "a"], 1)
    assert verdict_of(cluster, "again", hidden_tests=handle).reasons[0] == "a"


def test_a_new_evaluator_deletes_the_sandboxes_of_dead_ones_only(tmp_path):
    with own_scratch(tmp_path) as dead:
        (dead / "test_hidden.py").touch()
    with own_scratch(tmp_path) as living, own_scratch(tmp_path) as newest:
        assert set(tmp_path.iterdir()) == {living, newest}


def test_a_release_ends_the_wait_for_a_machine_that_is_full(cluster):
    cluster.add("a")
    members = cluster.dispatcher.pool
    with ExitStack() as held:
        for number in range(pool.MOST_CALLS_FOR_A_SLOT):
            held.enter_context(members.place(str(number), Needs()))
        threading.Timer(0.02, members.release, ["late"]).start()
        with pytest.raises(Interrupted):
            verdict_of(cluster, "late")


def test_a_large_machine_has_an_evaluator_for_every_four_cpus():
    assert [[host.slots for host in hosts_on("m", "address", cpus, False)] for cpus in (0, 10)] == [
        [],
        [4, 4, 2],
    ]


def test_a_batch_is_published_once_and_dropped_when_there_are_too_many(monkeypatch):
    published = []
    monkeypatch.setattr(shared_batches, "MOST_BYTES", 2 * shared_batches.LEAST_BYTES)
    batches = shared_batches.SharedBatches(
        lambda digests: [each.encode() * shared_batches.LEAST_BYTES for each in digests],
        lambda contents: published.append(contents[0][:1]) or len(published),
    )
    assert [batches.share([name]) for name in "abacab"] == [1, 2, 1, 3, 1, 4]
    assert batches.share([""]) == [b""]
