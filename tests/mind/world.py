"""A mind with a real planner, gate and stores, whose clock and gauges the test sets."""

import time
import uuid
from dataclasses import replace

from genesis_cluster.base.storage.database import Database
from genesis_cluster.config import NodeSettings
from genesis_cluster.core.planning.planner import Planner
from genesis_cluster.core.planning.pool import Pool
from genesis_cluster.faculties.learning.schemas.mining import learn
from genesis_cluster.faculties.mind.mind import Mind
from genesis_cluster.faculties.mind.services import MindServices
from genesis_cluster.faculties.trust.gate import Gate
from genesis_cluster.stored.goal_pb2 import Event
from genesis_cluster.v1 import mind_pb2 as pb
from genesis_cluster.v1 import trust_pb2 as trust
from genesis_cluster.v1.dream_pb2 import LearnRequest
from genesis_cluster.v1.goal_pb2 import State
from genesis_cluster.v1.memory_pb2 import RememberRequest
from genesis_cluster.v1.planner_pb2 import ListGoalsRequest
from genesis_cluster.v1.temperament_pb2 import Temperament
from tests.instance import shapes
from tests.learning.projects import FIRST, FIRST_FIXED

TICK = 300
VITALS = ("disk", "ram", "queue", "models", "sandboxes", "success")


class HeldPlanner(Planner):
    """It has no workers, so a goal stays queued until the test ends it."""

    tidied = 0

    def end(self, goal_id, status):
        state = self._unfinished.pop(goal_id).state
        state.goal.MergeFrom(type(state.goal)(state=State.STATE_DONE, status=f"STATUS_{status.upper()}"))
        state.goal.evidence.targets.total = 1
        self.records.goals.checkpoint(Event(), state)
        self.records.goals.episode_written(goal_id)

    def tidy(self):
        self.tidied += 1


class World:
    def __init__(self, in_process, path):
        self.in_process, self.repo = in_process, shapes(path / "shop")
        self.planner = HeldPlanner(in_process.records, replace(in_process.services, pool=Pool([])), 2)
        self.ahead, self.gauges, self.noted, self.dreams = 0, {}, [], []
        self.trust = Database(in_process.home.trust)
        self.gate = Gate(self.trust, self.clock)
        self.spec = in_process.spec(self.repo)
        self.mind = None
        self.restart()

    def restart(self, **settings):
        if self.mind:
            self.mind.close()
        in_process = self.in_process
        services = MindServices(
            self.planner,
            self.gate,
            self,
            in_process.experience.library,
            lambda: in_process.memory,
            lambda: self.dreams.append(self.clock()),
            self.clock,
        )
        self.mind = Mind(in_process.home.mind, NodeSettings(**settings), services)

    def close(self):
        for part in (self.mind, self.planner, self.trust):
            part.close()

    def clock(self):
        return time.time() + self.ahead

    def temperament(self):
        gauges = [{"name": name, "value": value} for name, value in self.gauges.items()]
        vitals = [gauge for gauge in gauges if gauge["name"] in VITALS]
        return Temperament(vitals=vitals, needs=[gauge for gauge in gauges if gauge not in vitals])

    def note_decision(self, gauge, text):
        self.noted.append(gauge)

    def tick(self, times=1):
        for _ in range(times):
            self.ahead += TICK
            self.mind.tick()
        return self.mind.status()

    def actions(self):
        """Oldest first."""
        actions = self.gate.page(trust.ListActionsRequest()).actions
        return [action for action in reversed(actions) if action.source == "mind"]

    def trail(self):
        return [f"{each.name} {trust.Phase.Name(each.phase)[6:].lower()}" for each in self.actions()]

    def goals(self):
        """Newest first."""
        return self.planner.page(ListGoalsRequest()).goals

    def spec_of(self, goal):
        return self.in_process.records.goals.find(goal.id).spec

    def permit(self, realm, level=None, allowed=None):
        level = level and f"LEVEL_{level.upper()}"
        request = trust.SetPermissionRequest(realm=f"REALM_{realm.upper()}", level=level, allowed=allowed)
        self.gate.set_permission(request)

    def decide(self, approve):
        self.gate.decide(trust.DecideActionRequest(id=self.actions()[-1].id, approve=approve))
        self.mind.follow()

    def perform(self, outcome):
        """As a client would, for the latest action."""
        action_id = self.actions()[-1].id
        self.gate.claim(trust.ClaimActionRequest(id=action_id, claim="client"))
        self.gate.finish(trust.FinishActionRequest(id=action_id, phase=f"PHASE_{outcome.upper()}"))
        self.mind.follow()

    def submit(self, **fields):
        spec = type(self.spec)(workspace=self.spec.workspace, **fields)
        return self.planner.submit(uuid.uuid4().hex[:12], spec, {}).id

    def fail(self, **fields):
        self.planner.end(self.submit(**fields), "failed")

    def end(self, status):
        self.planner.end(self.goals()[0].id, status)
        self.mind.follow()

    def learn(self):
        before, after = (
            {"path": "app.py", "content": text.encode()} for text in (FIRST["app.py"], FIRST_FIXED)
        )
        fix = {"source": "commit 1", "changes": {"before": [before], "after": [after]}}
        assert learn(LearnRequest(fixes=[fix]), self.in_process.experience.library).added

    def remind(self, text, seconds):
        details = {"kind": "KIND_EVENT", "time": {"seconds": int(self.clock() + seconds)}}
        self.in_process.memory.remember(RememberRequest(text=text, details=details))

    def watch(self):
        self.mind.watch(pb.WatchRepoRequest(repo=str(self.repo)))

    def report(self, commit, condition):
        report = pb.ReportCommitRequest(repo=str(self.repo), commit=commit, repair=self.spec)
        report.condition = pb.Condition.Value(f"CONDITION_{condition.upper()}")
        self.mind.report_commit(report)

    def commit(self, commit, condition="failing"):
        self.report(commit, "checking")
        self.report(commit, condition)

    def condition(self):
        return pb.Condition.Name(self.mind.watches()[0].condition)[10:].lower()
