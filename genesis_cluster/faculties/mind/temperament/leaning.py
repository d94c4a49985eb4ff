"""What the gauges and the quarantines change in one goal's policy. Each change is put into words."""

from collections.abc import Mapping, Sequence

from genesis_cluster.core.planning.proposer_registry import ASKING
from genesis_cluster.core.planning.schedule import AGENT, LARGER, SEARCH
from genesis_cluster.faculties.learning.expectation.plans import Plan
from genesis_cluster.stored.goal_pb2 import GoalState, Lane, Policy
from genesis_cluster.v1.dream_pb2 import Schema, Stage

FRUSTRATED = 0.65
UNSURE = 0.3
CAUTIOUS = 0.6
TIRED = 0.3
STEPS_WHEN_TIRED = 3
IMMUNE = "immune"


class Leaning:
    def __init__(self, state: GoalState, values: Mapping[str, float], quarantined: Sequence[str]) -> None:
        self.decisions: dict[str, str] = {}
        """By gauge."""
        self._state = state
        self._values = values
        self._quarantined = quarantined

    def admits(self, schema: Schema) -> bool:
        if f"schema:{schema.id}" in self._quarantined:
            self._note(IMMUNE, f"left out schema {schema.id}")
            return False
        if self._values["caution"] > CAUTIOUS and schema.stage != Stage.STAGE_PROMOTED:
            self._note("caution", f"left out schema {schema.id}, which is not promoted")
            return False
        return True

    def rearranged(self, lanes: Plan) -> tuple[str, Plan] | None:
        """Another plan, with its name."""
        names = []
        if self._values["confidence"] < UNSURE and (hastened := self._hastened(lanes)):
            lanes = hastened
            names.append("model sooner")
        if self._values["frustration"] > FRUSTRATED and (escalated := self._escalated(lanes)):
            lanes = escalated
            names.append("escalated")
        return (", ".join(names), lanes) if names else None

    def restrict(self, policy: Policy) -> None:
        spec = self._state.spec
        with_agent = any(lane.proposer.startswith(AGENT) and not lane.closed for lane in policy.lanes)
        if self._values["energy"] < TIRED:
            policy.most_steps = STEPS_WHEN_TIRED
            # The agent makes plans only for a goal in words.
            if with_agent and spec.description:
                self._note("energy", f"had its plan capped at {STEPS_WHEN_TIRED} steps")
        policy.quarantined.extend(self._quarantined)
        tools = [subject for subject in self._quarantined if subject.startswith("tool:")]
        if tools and with_agent and spec.faculties.tools:
            self._note(IMMUNE, f"went without {', '.join(tools)}")
        names = [endpoint.name for endpoint in spec.models.endpoints]
        sound = [name for name in names if f"model:{name}" not in self._quarantined]
        if sound and sound[0] != names[0]:
            self._note(IMMUNE, f"put {sound[0]} before {names[0]}")

    def _hastened(self, lanes: Plan) -> Plan | None:
        starts = {lane.proposer: lane.seconds for lane in lanes if not lane.closed}
        asking = {name: start for name, start in starts.items() if name.removesuffix(LARGER) in ASKING}
        if not (SEARCH in starts and asking) or (saved := (min(asking.values()) - starts[SEARCH]) / 2) <= 0:
            return None
        self._note("confidence", f"cut edit search's head start from {2 * saved:.3g} s to {saved:.3g} s")
        return [_moved(lane, -saved * (lane.proposer in asking)) for lane in lanes]

    def _escalated(self, lanes: Plan) -> Plan | None:
        spec = self._state.spec
        larger = spec.models.larger.name
        if not larger or f"model:{larger}" in self._quarantined:
            lack = f"{larger} is quarantined" if larger else "no larger_model is set"
            self._note("frustration", f"would have begun with the larger model, but {lack}")
            return None
        present = {lane.proposer for lane in lanes}
        smaller = {
            lane.proposer: lane.seconds
            for lane in lanes
            if lane.proposer in ASKING and not lane.closed and lane.proposer + LARGER not in present
        }
        if not smaller:
            return None
        self._note("frustration", f"began with the larger model, {larger}")
        # The smaller one is put off, not dropped, in case the larger cannot be reached.
        delay = spec.budget.max_seconds / 4
        return [
            *(_moved(lane, delay * (lane.proposer in smaller)) for lane in lanes),
            *(Lane(proposer=name + LARGER, seconds=start) for name, start in smaller.items()),
        ]

    def _note(self, gauge: str, what: str) -> None:
        self.decisions[gauge] = f"goal {self._state.goal.id} {what}"


def _moved(lane: Lane, seconds: float) -> Lane:
    return Lane(proposer=lane.proposer, seconds=lane.seconds + seconds, closed=lane.closed)
