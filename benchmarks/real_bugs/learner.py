"""An instance in this process, which learns only when told to, and can repeat a goal under another policy."""

import os
from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeVar

from google.protobuf.message import Message

from benchmarks.harness import Row, verdict_row
from genesis_cluster.base.home import Home
from genesis_cluster.base.ids import new_id
from genesis_cluster.base.storage.database import Database
from genesis_cluster.client.learning import COMMITS
from genesis_cluster.client.upload import freeze, with_history
from genesis_cluster.config import NodeSettings, Settings
from genesis_cluster.core.evaluation.service import Evaluator
from genesis_cluster.core.planning.ending import is_solved
from genesis_cluster.core.planning.goal_run import GoalRun
from genesis_cluster.core.planning.no_faculties import NoAdvisor
from genesis_cluster.core.planning.planner import Planner
from genesis_cluster.core.planning.pool import Pool
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.planning.services import Services
from genesis_cluster.core.ports import Advisor, Problem
from genesis_cluster.core.proposers.candidates import identity
from genesis_cluster.core.proposers.schemas.offers import Offer
from genesis_cluster.core.sandbox.worker import SandboxWorker
from genesis_cluster.core.workspace.commits import fixes, small_commits
from genesis_cluster.faculties.learning.dream.priors import priors_from
from genesis_cluster.faculties.learning.experience import Experience
from genesis_cluster.faculties.learning.schemas.mining import learn
from genesis_cluster.faculties.mind.temperament.advisor import TemperamentAdvisor
from genesis_cluster.faculties.trust.gate import Gate
from genesis_cluster.internal.evaluation_pb2 import (
    BaselineRequest,
    CompareRequest,
    Comparison,
    EvaluateRequest,
    Verdict,
)
from genesis_cluster.internal.search_pb2 import Candidate, Trial
from genesis_cluster.internal.testing_pb2 import Baseline, TestReport
from genesis_cluster.stored.goal_pb2 import GoalState, Policy
from genesis_cluster.v1.dream_pb2 import LearnRequest
from genesis_cluster.v1.goal_pb2 import GoalSpec, State
from genesis_cluster.v1.workspace_pb2 import Workspace

HISTORY = "git_history"
FACULTIES = {"schemas": True, "priors": False, "steering": False, "genome": False, "temperament": False}
USUAL = FACULTIES | {HISTORY: True}
# Candidates bound a goal. This is only for a search that stalls.
MAX_SECONDS = 600
# As in a goal of a minute.
TEST_SECONDS = 12

Request = TypeVar("Request", bound=Message)
Answer = TypeVar("Answer", bound=Message)


class _Remembered:
    """What the tests said about the present bug. Its goals share it, which saves time and chance alike."""

    def __init__(self) -> None:
        self.survey: TestReport | None = None
        self.trials: dict[bytes, Trial] = {}


class _Worker(SandboxWorker):
    remembered: _Remembered

    def survey(self, lease_id: str, workspace: Workspace, baseline: Baseline) -> TestReport:
        if self.remembered.survey is None:
            self.remembered.survey = super().survey(lease_id, workspace, baseline)
        return self.remembered.survey

    def try_candidates(
        self, lease_id: str, candidates: Sequence[Candidate], cold: bool
    ) -> list[Trial] | None:
        known = {} if cold else self.remembered.trials
        if fresh := [each for each in candidates if identity(each) not in known]:
            if (trials := super().try_candidates(lease_id, fresh, cold)) is None:
                return None
            known.update(zip(map(identity, fresh), trials, strict=True))
        return [known[identity(each)] for each in candidates]


class _Evaluator(Evaluator):
    """Answers a request that it has had before from memory."""

    answers: dict[tuple[type, bytes], Any]

    def take_baseline(self, lease_id: str, request: BaselineRequest) -> Baseline:
        return self._once(super().take_baseline, lease_id, request)

    def compare(self, lease_id: str, request: CompareRequest) -> Comparison:
        return self._once(super().compare, lease_id, request)

    def evaluate(self, lease_id: str, request: EvaluateRequest) -> Verdict:
        return self._once(super().evaluate, lease_id, request)

    def _once(self, ask: Callable[[str, Request], Answer], lease_id: str, request: Request) -> Answer:
        if (key := (type(request), request.SerializeToString(deterministic=True))) not in self.answers:
            self.answers[key] = ask(lease_id, request)
        answer: Answer = deepcopy(self.answers[key])
        return answer


class _Experience(Experience):
    """Matches the schemas once for all of a bug's policies."""

    matched: tuple[list[Offer], str] | None = None

    def _match(self, problem: Problem, with_schemas: bool) -> tuple[list[Offer], str]:
        offers, file = self.matched = self.matched or super()._match(problem, with_schemas=True)
        return (offers if with_schemas else []), file


class _Policies(NoAdvisor):
    """Asks for every policy in a bug's first goal, and hands out the one that is wanted."""

    def __init__(self, advisor: Advisor) -> None:
        self._advisor = advisor
        self.by_switch: dict[str, Policy | None] = {}
        self.wanted = ""

    def advise(self, state: GoalState, problem: Problem) -> Policy | None:
        if not self.by_switch:
            self.by_switch = {name: self._switched(name, state, problem) for name in ("", *FACULTIES)}
        return self.by_switch[self.wanted]

    def changed(self) -> list[str]:
        usual = _decisions(self.by_switch[""])
        return [name for name in FACULTIES if _decisions(self.by_switch[name]) != usual]

    def _switched(self, name: str, state: GoalState, problem: Problem) -> Policy | None:
        state = GoalState.FromString(state.SerializeToString())
        if name:
            setattr(state.spec.faculties, name, not FACULTIES[name])
        return self._advisor.advise(state, problem)


def _decisions(policy: Policy | None) -> Policy:
    """A forecast decides nothing."""
    decisions = Policy.FromString(policy.SerializeToString() if policy else b"")
    decisions.ClearField("expectation")
    decisions.ClearField("situation")
    return decisions


class Learner:
    def __init__(self, path: Path, unseen: Sequence[str]) -> None:
        """It never learns from the `unseen` commits."""
        self._home = home = Home(path)
        self._unseen = tuple(unseen)
        self._mined: set[str] = set()
        self._spec = GoalSpec()
        self._records = records = Records(home)
        self._learned, self._trusted = Database(home.learning), Database(home.trust)
        self._experience = _Experience(self._learned, records)
        parts = self._learned, self._experience, records, Gate(self._trusted)
        self._advisor = TemperamentAdvisor(home, NodeSettings(), *parts)
        self._policies = _Policies(self._advisor)
        self._workers = [_Worker(records.trees, home.scratch) for _ in os.sched_getaffinity(0)]
        self._evaluator = _Evaluator(records.trees, home)
        services = Services(self._evaluator, Pool(self._workers), advisor=self._policies)
        # A goal that was interrupted is begun again.
        for state in list(records.goals.newest_first()):
            if state.goal.state != State.STATE_DONE:
                GoalRun(state, records, services).cancel()
        self._planner = Planner(records, services, max_running=1)

    def learn_from_git(self, root: Path) -> int:
        """As `genesis learn --from-git` does. Returns how many schemas are then in use."""
        commits = [c for c in small_commits(root, COMMITS) if not c.id.startswith(self._unseen)]
        fresh = [commit for commit in commits if repr(commit) not in self._mined]
        for fix in fixes(root, fresh):
            learn(LearnRequest(project=root.name, fixes=[fix]), self._experience.library)
        self._mined.update(map(repr, fresh))
        return len(self._experience.library.in_use())

    def learn_from_goal(self, goal_id: str) -> None:
        """As the end of a goal and a dream after it do."""
        self._advisor.review(self._records.goals.find(goal_id))
        self._experience.set_priors(priors_from(self._experience.outcomes()))

    def begin(self, root: Path, targets: Sequence[str], candidates: int) -> tuple[Row, list[str]]:
        """A new bug's usual goal, and the switches that would have changed it."""
        settings = Settings.model_validate(USUAL | {"max_seconds": MAX_SECONDS, "test_seconds": TEST_SECONDS})
        upload = with_history(freeze(self._home, settings, root, None, None))
        self._planner.put_blobs([upload.history, *map(upload.reader(), upload.digests())])
        self._spec = GoalSpec(targets=targets, budget=settings.budget(), faculties=settings.faculties())
        upload.describe_in(self._spec)
        remembered, self._evaluator.answers = _Remembered(), {}
        for worker in self._workers:
            worker.remembered = remembered
        self._policies.by_switch, self._experience.matched = {}, None
        row = self.repeat("", candidates)
        if not self._records.goals.find(row["goal"]).policy.HasField("expectation"):
            return row | {"status": "error", "error": row.get("error", "no policy came in time")}, []
        return row, [*self._policies.changed(), *([HISTORY] if upload.history else [])]

    def repeat(self, switch: str, candidates: int) -> Row:
        """The present bug, with one thing switched from the usual, or none."""
        spec = GoalSpec.FromString(self._spec.SerializeToString())
        spec.budget.max_candidates = candidates
        if switch == HISTORY:
            spec.ClearField("history")
        self._policies.wanted = switch if switch in FACULTIES else ""
        version, goal = -1, self._planner.submit(new_id(), spec, {})
        while goal.state != State.STATE_DONE:
            version, goal = self._planner.wait(goal.id, version, 5)
        tried = [each for event in self._records.goals.journal(goal.id) for each in event.batch_tried.tried]
        return verdict_row(goal) | {
            "goal": goal.id,
            "solved": is_solved(goal),
            "proposer": goal.proposer,
            "patch": goal.patch,
            "candidates": len(tried),
            "first_pass": next((place for place, each in enumerate(tried, 1) if each.trial.passed), 0),
        }

    def close(self) -> None:
        self._planner.close()
        for store in (self._records, self._learned, self._trusted):
            store.close()
