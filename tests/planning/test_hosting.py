"""Proposers on workers. Goals, stores and proposers are real; the trials and the verdicts are made up."""

import pickle
import subprocess
import sys
import uuid
from contextlib import closing
from dataclasses import replace
from itertools import count
from threading import Event

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.core.planning import slices
from genesis_cluster.core.planning.admission import admit
from genesis_cluster.core.planning.goal_run import GoalRun
from genesis_cluster.core.planning.hosting.host import ProposerHost
from genesis_cluster.core.planning.pool import Pool
from genesis_cluster.core.planning.proposal import key_of
from genesis_cluster.core.planning.proposer_registry import PROPOSERS, Role
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Services
from genesis_cluster.errors import Interrupted, TransientFault
from genesis_cluster.internal.evaluation_pb2 import Comparison, Verdict
from genesis_cluster.internal.model_pb2 import Prompt
from genesis_cluster.internal.search_pb2 import Candidate, Edit, Trial
from genesis_cluster.internal.testing_pb2 import Baseline
from genesis_cluster.internal.values_pb2 import Recording, RecordRequest
from genesis_cluster.v1.goal_pb2 import GoalSpec, Status
from genesis_cluster.v1.workspace_pb2 import FileMode, FileState, Snapshot
from tests.in_process import HOSTED, ScriptedModel

FILES = {
    "prices.py": """\
def total(prices, rate, least):
    amount = sum(prices[1:]) + 2
    if amount < least and rate > 0:
        amount = least - 1
    return round(amount * (1 + rate), 2)
""",
    "test_prices.py": "def test_a(): ...\ndef test_b(): ...\n",
    ".env": "STRIPE_KEY=plum-harbour-7741\n",
}
TARGETS = ["test_prices.py::test_a", "test_prices.py::test_b"]
FAILING = {"outcome": "OUTCOME_FAILED", "coverage": {"prices.py": {"numbers": [2, 3, 4, 5]}}}
BASELINE = Baseline(
    acceptance={"targets": TARGETS, "frozen_paths": ["test_prices.py"]},
    report={"runner": "RUNNER_PYTEST", "tests": [{"id": name, **FAILING} for name in TARGETS]},
)
MENDED = b"# mended"
MEND = "<edit><path>prices.py</path><search>+ 2</search><replace>+ 3  # mended</replace></edit>"


class Evaluator:
    def take_baseline(self, lease_id, request):
        return BASELINE

    def compare(self, lease_id, request):
        return Comparison(standings=[{"rival": 0}])

    def evaluate(self, lease_id, request):
        return Verdict(status=Status.STATUS_VERIFIED)

    def release(self, lease_id):
        pass


class Worker:
    """Some edits mend one target, so that what edit search offers depends on what it has heard, and when."""

    def __init__(self, fleet):
        self.fleet = fleet
        self.host = ProposerHost(fleet.records.trees)
        self.dead = False
        self.hosted = set()

    def survey(self, lease_id, workspace, baseline):
        return baseline.report

    def record(self, lease_id, request):
        return Recording()

    def try_candidates(self, lease_id, candidates, cold):
        self.fleet.tried += map(key_of, candidates)
        self.fleet.on_trials(candidates)
        return [
            Trial(
                passed=any(MENDED in edit.replacement for edit in each.edits),
                fixed=TARGETS[: key_of(each)[0] % 8 == 0],
                test=TARGETS[1],
            )
            for each in candidates
        ]

    def release(self, lease_id):
        pass

    def __getattr__(self, method):
        """The host's, with all that goes to it or comes from it copied as between processes."""

        def call(*arguments):
            if self.dead:
                self.fleet.pool.remove(self)
                raise TransientFault("actor_unavailable", "an actor died")
            self.fleet.sent.append(sent := pickle.dumps(arguments))
            if method == "open_goal":
                self.hosted.add(arguments[0])
            return pickle.loads(pickle.dumps(getattr(self.host, method)(*pickle.loads(sent))))

        return call


class Fleet:
    def __init__(self, records):
        self.records = records
        self.model = ScriptedModel()
        self.on_trials = lambda candidates: None

    def solve(self, workers=1, hosted=True, keys=(), **fields):
        self.tried, self.sent = [], []
        self.workers = [Worker(self) for _ in range(workers)]
        self.pool = Pool(self.workers)
        host_on = (lambda worker: worker) if hosted else None
        services = Services(Evaluator(), self.pool, lambda *_: self.model, host_on=host_on)
        files = [
            FileState(path=path, content=text.encode(), mode=FileMode.FILE_MODE_REGULAR)
            for path, text in FILES.items()
        ]
        workspace = {
            "snapshot": self.records.snapshot_with(Snapshot(), files),
            "environment": {"root": "/project", "test_command": "pytest"},
        }
        state = admit(uuid.uuid4().hex, GoalSpec(workspace=workspace, **fields), self.records)
        self.records.goals.add(state)
        self.run = GoalRun(state, self.records, services)
        self.run.api_keys.update(keys)
        self.run.proceed()
        goal = self.run.state.goal
        self.journal = self.records.goals.journal(goal.id)
        return goal

    @property
    def order(self):
        return [tried.key for event in self.journal for tried in event.batch_tried.tried]

    @property
    def hosts(self):
        return [worker for worker in self.workers if worker.hosted]

    def kill_host(self):
        self.hosts[0].dead = True
        self.hosts[0].host.close_goals()

    def restart_host(self):
        self.hosts[0].host.close_goals()


@pytest.fixture
def fleet(tmp_path):
    with closing(Records(Home(tmp_path / "home"))) as records:
        yield Fleet(records)


@pytest.fixture
def only(monkeypatch):
    """Leaves goals these proposers, each by its name or as a function that is its `propose`."""

    class Scripted:
        def __init__(self, inputs, propose):
            self.propose = lambda limit, cancel: propose(inputs, limit)

        def observe(self, candidate, trial):
            pass

    def keep(*names, **scripts):
        for name, role in PROPOSERS.items():
            script = scripts.get(name, lambda inputs, limit: None)
            if name not in names:
                opened = replace(role, open=lambda inputs, script=script: Scripted(inputs, script))
                monkeypatch.setitem(PROPOSERS, name, opened)

    return keep


def comment(text):
    return Candidate(edits=[Edit(path="prices.py", replacement=text + b"\n")])


def test_the_order_of_the_search_is_the_same_wherever_it_runs_and_on_however_many_workers(fleet):
    orders = []
    for workers, hosted in ((1, False), (1, True), (3, True)):
        goal = fleet.solve(workers, hosted, budget={"max_candidates": 150})
        orders.append(fleet.order)
        assert sorted(fleet.tried) == sorted(fleet.order)
        assert goal.suspects[0].path == "prices.py"
    assert orders[0] == orders[1] == orders[2]
    assert len(set(orders[0])) == 150


@pytest.mark.parametrize("fault", [Fleet.kill_host, Fleet.restart_host])
def test_a_search_whose_worker_is_lost_goes_on_in_the_same_order_and_repeats_no_trial(fleet, fault):
    fleet.solve(budget={"max_candidates": 60})
    undisturbed, due = fleet.order, [fault]
    fleet.on_trials = lambda candidates: len(fleet.tried) > 20 and due and due.pop()(fleet)
    fleet.solve(2, budget={"max_candidates": 60})
    assert fleet.order == undisturbed
    assert len(fleet.tried) == 60
    assert [event.faulted.fault.code for event in fleet.journal if event.HasField("faulted")] == [
        "worker_restarted"
    ]


def test_the_agent_goes_on_elsewhere_from_its_memo_and_its_lost_call_is_still_paid_for(fleet, only):
    only("agent")
    replies = [lambda: MEND, lambda: fleet.kill_host() or "lost", lambda: "<submit/>"]
    fleet.model = ScriptedModel(lambda prompt: replies.pop(0)())
    goal = fleet.solve(2, models=HOSTED)
    assert (goal.status, goal.proposer, len(fleet.hosts)) == (Status.STATUS_VERIFIED, "agent", 2)
    assert "+ 3  # mended" in goal.patch
    assert goal.usage.model_tokens == 3 * 340


def test_a_passing_candidate_is_kept_if_its_proposer_is_lost_before_it_hears_of_it(fleet, only):
    only("agent")
    fleet.model = ScriptedModel(MEND + "<submit/>")
    fleet.on_trials = lambda candidates: fleet.kill_host()
    assert fleet.solve(models=HOSTED).status == Status.STATUS_VERIFIED


def test_a_busy_model_costs_a_proposer_none_of_its_progress(fleet, only):
    calls = []

    def reply(prompt):
        if len(fleet.model.prompts) == 1:
            raise TransientFault("model_busy", "503")
        return "mended"

    def propose(inputs, limit):
        calls.append(inputs)
        return [comment(b"# " + inputs.model.complete(Prompt(), Event()).samples[0].text.encode())]

    only(rewrite=propose)
    fleet.model = ScriptedModel(reply)
    assert fleet.solve(models=HOSTED).status == Status.STATUS_VERIFIED
    assert [event.faulted.fault.code for event in fleet.journal if event.HasField("faulted")] == [
        "model_busy"
    ]
    assert calls[0] is calls[1]


def test_the_key_stays_with_the_goal_which_masks_whatever_a_proposer_asks(fleet, only):
    def propose(inputs, limit):
        inputs.model.complete(Prompt(turns=[{"text": "Why does plum-harbour-7741 fail?"}]), Event())
        return [comment(MENDED)]

    only(rewrite=propose)
    models = {"endpoints": [{"provider": "PROVIDER_OPENAI", "name": "scripted", "key_name": "KEY"}]}
    assert fleet.solve(models=models, keys={"KEY": "sk-of-the-user"}).status == Status.STATUS_VERIFIED
    assert fleet.sent and not any(b"sk-of-the-user" in sent for sent in fleet.sent)
    assert fleet.model.prompts[0].turns[0].text.startswith("Why does REDACTED_")


def test_a_proposer_that_was_given_no_model_cannot_ask_one(fleet, only):
    only(search=lambda inputs, limit: inputs.runs.complete(Prompt(), Event()))
    goal = fleet.solve(models=HOSTED)
    assert fleet.model.prompts == []
    assert "went on without search: a proposer asked for what it was not given" in goal.reasons[-1]


def test_the_only_worker_tries_candidates_while_its_proposer_waits_for_the_model(fleet, only, monkeypatch):
    asked, tried = Event(), Event()

    def search(inputs, limit):
        return [comment(b"# meanwhile")] if asked.is_set() else []

    def rewrite(inputs, limit):
        return [comment(inputs.model.complete(Prompt(), Event()).samples[0].text.encode())]

    only(search=search, rewrite=rewrite)
    monkeypatch.setitem(PROPOSERS, "rewrite", replace(PROPOSERS["rewrite"], waits=(0.01, 0.01)))
    fleet.on_trials = lambda candidates: tried.set()
    fleet.model = ScriptedModel(lambda prompt: asked.set() or ("# mended" if tried.wait(60) else ""))
    goal = fleet.solve(models=HOSTED)
    assert (goal.status, goal.proposer) == (Status.STATUS_VERIFIED, "rewrite")


def test_a_batchs_first_candidates_are_tried_while_the_rest_are_made(fleet, only):
    made, tried = [], Event()

    def propose(inputs, limit):
        # Not the first batch, nor the second's first part.
        if len(made) > 16:
            inputs.runs.record(RecordRequest())
            return [comment(MENDED)] if tried.wait(60) else None
        made.extend(part := [comment(b"# %d" % number) for number in range(len(made), len(made) + limit)])
        return part

    only(search=propose)
    fleet.on_trials = lambda candidates: len(fleet.tried) > 16 and tried.set()
    assert fleet.solve(2).status == Status.STATUS_VERIFIED
    assert len(made) < 16 + 32


def test_the_other_worker_goes_on_while_a_candidate_that_hangs_holds_up_the_checkpoint(
    fleet, only, monkeypatch
):
    monkeypatch.setattr(slices, "SLICE_SECONDS", 0)
    monkeypatch.setattr(slices, "OVERTIME_SECONDS", 600)
    batch, others_done = [comment(b"# %d" % number) for number in range(16)], Event()

    def on_trials(candidates):
        if batch[-1] in candidates:
            others_done.set()
        elif batch[10] in candidates:
            assert others_done.wait(60)

    batches = [batch]
    only(search=lambda inputs, limit: batches.pop() if batches else None)
    fleet.on_trials = on_trials
    assert not fleet.solve(2).HasField("fault")
    assert fleet.order == list(map(key_of, batch))


def test_candidates_that_share_a_build_wait_for_their_whole_batch(fleet, only, monkeypatch):
    monkeypatch.setattr(slices, "SLICE_SECONDS", 600)
    numbers, chunks = count(), []

    def propose(inputs, limit):
        return [Candidate(edits=[Edit(path=f"{next(numbers)}.go", replacement=b"x")]) for _ in range(limit)]

    only(search=propose)
    fleet.on_trials = lambda candidates: candidates and chunks.append(len(candidates))
    fleet.solve(2, budget={"max_candidates": 16 + 32})
    assert chunks == [8, 8, 16, 16]


def test_a_proposer_that_will_not_stop_neither_holds_its_goal_nor_is_served_afterwards(fleet, only):
    ended, refused = Event(), Event()

    def propose(inputs, limit):
        fleet.run.cancel()
        ended.wait(60)
        try:
            inputs.runs.record(RecordRequest())
        except Interrupted:
            refused.set()

    only(search=propose)
    assert fleet.solve().status == Status.STATUS_CANCELLED
    ended.set()
    assert refused.wait(60)


def test_a_proposer_that_exits_is_dropped_like_any_with_a_bug(fleet, monkeypatch):
    monkeypatch.setitem(PROPOSERS, "search", Role(lambda inputs: sys.exit(1)))
    assert "went on without search: Genesis hit a bug" in fleet.solve().reasons[-1]


def test_the_planner_loads_no_code_that_a_self_made_version_could_replace():
    modules = "genesis_cluster.core.planning.planner, genesis_cluster.core.planning.solving"
    script = f"import sys, {modules}; print([name for name in sys.modules if '.core.proposers' in name])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
