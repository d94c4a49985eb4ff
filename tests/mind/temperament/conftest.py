"""A mind over real stores, with a clock that the test moves and goals whose journals it writes."""

import uuid

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.base.storage.database import Database
from genesis_cluster.config import NodeSettings, Settings
from genesis_cluster.core.planning.machine import step
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.ports import Problem
from genesis_cluster.faculties.learning.experience import Experience
from genesis_cluster.faculties.mind.temperament.advisor import TemperamentAdvisor
from genesis_cluster.faculties.trust.gate import Gate
from genesis_cluster.internal.testing_pb2 import Acceptance, TestReport
from genesis_cluster.stored.goal_pb2 import Event, GoalState
from genesis_cluster.v1 import trust_pb2 as trust
from genesis_cluster.v1.workspace_pb2 import Changes

PROBLEM = Problem("", {}, Acceptance(), TestReport(), 0, "pytest")


class Life:
    def __init__(self, path):
        self.now = 1_800_000_000
        self.home = Home(path)
        self.records = Records(self.home)
        self.learned, self.trusted = Database(self.home.learning), Database(self.home.trust)
        self.experience = Experience(self.learned, self.records)
        self.gate = Gate(self.trusted, lambda: self.now)
        self.restart()

    def restart(self, **settings):
        parts = self.learned, self.experience, self.records, self.gate
        self.advisor = TemperamentAdvisor(self.home, NodeSettings(**settings), *parts, lambda: self.now)

    def gauge(self, name):
        whole = self.advisor.temperament()
        return next(g for g in (*whole.emotions, *whole.vitals, *whole.needs, whole.energy) if g.name == name)

    def value(self, name):
        return self.gauge(name).value

    def quarantined(self):
        return [each.subject for each in self.advisor.temperament().quarantined]

    def queued(self, models=(), larger=None, experiment="", **spec):
        state = GoalState(
            goal={"id": uuid.uuid4().hex[:12], "state": "STATE_QUEUED", "created": {"seconds": self.now}},
            spec={
                "project": "shop",
                "budget": {"max_seconds": 600},
                "faculties": Settings(temperament=True).faculties(),
            }
            | spec,
            experiment=experiment,
        )
        state.goal.description = state.spec.description
        for name in models:
            state.spec.models.endpoints.add(name=name, provider="PROVIDER_OLLAMA")
        if larger:
            state.spec.models.larger.name = larger
        self.records.goals.add(state)
        return state

    def after(self, state, *events):
        self.now += 1
        for fields in events:
            if state.goal.status:
                break
            event = Event(time={"seconds": self.now}, **fields)
            state, _ = step(state, event)
            self.records.goals.checkpoint(event, state)
        return state

    def begun(self, **spec):
        baseline = {"baseline_taken": {"baseline": "b", "targets": 1}, "spent": {"sandbox_runs": 1}}
        return self.after(self.queued(**spec), {"started": {}}, baseline)

    def policies(self, problem=PROBLEM, **spec):
        """For one new goal: with the mind, and without."""
        state = self.begun(**spec)
        return self.advisor.advise(state, problem), self.experience.advise(state, problem)

    def ended(self, *events, chance=0.5, **spec):
        """A goal that meets these events, and then runs out of time if it has not ended."""
        state = self.begun(**spec)
        policy = {
            "lanes": [{"proposer": "schema"}, *state.lanes],
            "expectation": {"chosen": {"success": chance}},
        }
        state = self.after(
            state, {"surveyed": {"survey": "s", "policy": policy}}, *events, {"out_of_time": {}}
        )
        self.advisor.review(state)
        return state

    def found(self, proposer="search", kind="", status="STATUS_VERIFIED"):
        """The events of a candidate that passes its trial, and is judged."""
        candidate = {"proposer": proposer, "kind": kind, "changes": self.records.keep(Changes())}
        return (
            {"batch_tried": {"proposer": proposer, "passing": [candidate]}},
            {"compared": {"comparison": {"standings": [{"rival": 0}]}}},
            {"judged": {"verdict": {"status": status}}},
        )

    def solved(self, **spec):
        return self.ended(*self.found(), **spec)

    def unsolved(self, times=1, **spec):
        return [self.ended(**spec) for _ in range(times)][-1]

    def asked(self, name="write_file"):
        self.now += 1
        return self.gate.request(trust.Action(name=name, realm="REALM_TOOLS", risk="RISK_HIGH")).id

    def called(self, name, phase, times=1):
        for _ in range(times):
            action = self.asked(name)
            self.gate.decide(trust.DecideActionRequest(id=action, approve=True))
            self.gate.claim(trust.ClaimActionRequest(id=action, claim="mine"))
            self.gate.finish(trust.FinishActionRequest(id=action, phase=phase))


@pytest.fixture
def life(tmp_path):
    life = Life(tmp_path / "home")
    yield life
    for store in (life.records, life.learned, life.trusted):
        store.close()
