"""All that the instance has learned from its goals, and the policy that follows for the next one."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence

from genesis_cluster.base.enums import enum_name
from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.goals import position
from genesis_cluster.base.storage.table import Table
from genesis_cluster.core.planning import schedule
from genesis_cluster.core.planning.ending import PASSING
from genesis_cluster.core.planning.records import Records
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.rewrite.proposer import TEMPERATURE
from genesis_cluster.core.proposers.schemas.offers import Matcher, Offer
from genesis_cluster.faculties.learning.expectation import asking, plans
from genesis_cluster.faculties.learning.expectation.calibration import calibrate
from genesis_cluster.faculties.learning.expectation.outcomes import failure_of, model_of, outcome_of
from genesis_cluster.faculties.learning.lineage import Lineage
from genesis_cluster.faculties.learning.schemas.choosing import worth_trying
from genesis_cluster.faculties.learning.schemas.generalising import generalise
from genesis_cluster.faculties.learning.schemas.library import Library
from genesis_cluster.stored.goal_pb2 import GoalState, Lane, Policy
from genesis_cluster.stored.learning_pb2 import Outcome, Priors
from genesis_cluster.v1.dream_pb2 import Precedent, Progress, Schema, Stage
from genesis_cluster.v1.goal_pb2 import Status
from genesis_cluster.v1.workspace_pb2 import Changes

log = logging.getLogger(__name__)

# Expectations rest on the latest goals, since projects, models and machines change.
RECENT_GOALS = 1000
_PRIORS = "priors"


class Experience:
    def __init__(self, database: Database, records: Records) -> None:
        self.library = Library(database)
        self.lineage = Lineage(database)
        self._database = database
        self._records = records
        self._outcomes = Table(database, "outcomes", Outcome)
        self._priors = Table(database, "priors", Priors)

    def advise(
        self, state: GoalState, problem: Problem, admits: Callable[[Schema], bool] = lambda _: True
    ) -> Policy:
        """`admits` is asked about each schema that matches."""
        faculties, outcomes = state.spec.faculties, self._recent()
        policy = Policy(genome=self.lineage.current() if faculties.genome else state.policy.genome)
        if faculties.priors:
            policy.priors.update(self.priors().families)
        if faculties.steering and (model := model_of(state.spec, schedule.REWRITE)):
            askings = asking.tally(outcomes)
            policy.prompts.update(asking.prompt_weights(askings, model))
            policy.genome.temperature = asking.temperature(
                askings, model, policy.genome.temperature or TEMPERATURE
            )

        searching = not schedule.lane_of(state, schedule.SEARCH).closed
        offers, policy.situation.file = self._match(problem, faculties.schemas and searching)
        offers = [offer for offer in offers if admits(offer.schema)]
        policy.schemas.extend({offer.schema.id: offer.schema for offer in offers}.values())
        for schema in policy.schemas:
            schema.ClearField("precedents")
        policy.situation.failure = failure_of(problem)
        policy.situation.familiar = any(m.pattern.needs for offer in offers[:1] for m in offer.matches)

        lead = policy.genome.head_start or 1
        usual = [
            Lane(proposer=each.proposer, seconds=each.seconds * lead, closed=each.closed)
            for each in state.lanes
        ]
        choices = plans.alternatives(state, plans.with_schemas(state, usual) if offers else usual)
        policy.expectation.CopyFrom(plans.expect(state, choices, policy.situation, outcomes))
        policy.lanes.extend(choices[policy.expectation.chosen.plan])
        return policy

    def replan(self, state: GoalState, policy: Policy, name: str, lanes: plans.Plan) -> None:
        """Follow another plan, with its own forecast, so that surprise is measured against what was done."""
        expectation = plans.expect(state, {name: lanes}, policy.situation, self._recent())
        expectation.alternatives.extend([policy.expectation.chosen, *policy.expectation.alternatives])
        policy.expectation.CopyFrom(expectation)
        policy.ClearField("lanes")
        policy.lanes.extend(lanes)

    def review(self, state: GoalState) -> None:
        goal = state.goal
        hidden = goal.evidence.hidden
        # A refusal by hidden tests counts for nothing, or they would guide the next search.
        if goal.status == Status.STATUS_VERIFIED and 0 < hidden.total == hidden.passed:
            self._cite(state, accepted=True, replace=False)
        if not goal.HasField("surprise"):
            return
        journal = self._records.goals.journal(goal.id)
        batches = [event.batch_tried for event in journal if event.batch_tried.proposer == schedule.SCHEMA]
        tried = {each.kind for batch in batches for each in batch.tried}
        passed = [each.kind for batch in batches for each in batch.passing]
        with self._database.write() as transaction:
            if not self._outcomes.get(position(state), transaction):
                self._outcomes.put(position(state), outcome_of(state, journal), transaction)
                self.library.count_trials(sorted(tried), passed, transaction)

    def note_use(self, state: GoalState, undone: bool) -> str:
        if state.goal.status not in PASSING:
            return ""
        if outcome := self._outcomes.get(position(state)):
            outcome.undone = undone
            self._outcomes.put(position(state), outcome)
        return self._cite(state, accepted=not undone)

    def outcomes(self) -> list[Outcome]:
        """Oldest first."""
        return self._outcomes.values()

    def priors(self) -> Priors:
        return self._priors.get(_PRIORS) or Priors()

    def set_priors(self, priors: Priors) -> None:
        self._priors.put(_PRIORS, priors)

    def progress(self) -> Progress:
        outcomes = self._recent()
        return Progress(
            calibration=calibrate(outcomes),
            askings=asking.tally(outcomes),
            priors=self.priors().families,
            schemas=Counter(enum_name(Stage, schema.stage) for schema in self.library.all()),
            genome=self.lineage.current(),
        )

    def _recent(self) -> Sequence[Outcome]:
        return self._outcomes.last(RECENT_GOALS)[::-1]

    def _match(self, problem: Problem, with_schemas: bool) -> tuple[list[Offer], str]:
        """What the schemas offer, and the likeliest file."""
        try:
            matcher = Matcher(problem)
            schemas = worth_trying(self.library.in_use()) if with_schemas else ()
            return matcher.offers(schemas), matcher.likeliest_file
        except Exception:
            # The proposers can still do the work.
            log.exception("the schemas could not be matched")
            return [], ""

    def _cite(self, state: GoalState, *, accepted: bool, replace: bool = True) -> str:
        """Enter the goal as a precedent for the schema that made its patch, or that its patch makes."""
        schema = self.library.get(state.goal.schema) if state.goal.schema else None
        if state.goal.origin and not schema:
            return ""  # It was purged or withdrawn, and must not come back as the instance's own.
        if not (schema := schema or generalise(self._records.load(Changes, state.final.changes))):
            return ""
        # Schemas go to peers, and to other projects.
        if self._records.known_secrets(state.spec.workspace).in_code(str(schema)):
            return ""
        precedent = Precedent(source=f"goal {state.goal.id}", project=state.spec.project, accepted=accepted)
        self.library.cite([(schema, precedent)], replace)
        return schema.id
