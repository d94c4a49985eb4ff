"""Which proposer goes next: the cheap one first, then equal shares of time.

With a capable model the agent leads, and the rewriter gets a turn only once the agent has given up.
"""

from genesis_cluster.core.planning.commands import Search
from genesis_cluster.core.planning.proposer_registry import ASKING, PROPOSERS, Role
from genesis_cluster.stored.goal_pb2 import GoalState, Lane
from genesis_cluster.v1.goal_pb2 import GoalSpec
from genesis_cluster.v1.model_pb2 import ModelEndpoint, Provider

SCHEMA = "schema"
SEARCH = "search"
REWRITE = "rewrite"
AGENT = "agent"
LARGER = "-larger"
"""Ends the name of a proposer that uses the larger model."""

LOCAL_PROVIDERS = (Provider.PROVIDER_EMBEDDED, Provider.PROVIDER_OLLAMA)
# Models that can see a task through with tools have at least this much context. Small ones have half.
CAPABLE_CONTEXT = 64_000
# Edit search finds most of what it will find early. After that, a slow model makes better use of the cores.
FRUITFUL_SEARCH_SECONDS = 40
LATE_SEARCH_SURCHARGE = 3
# After this many, quick trials give way to real runs of the test command.
CONTRADICTIONS_ALLOWED = 2


def role_of(proposer: str) -> Role:
    return PROPOSERS[proposer.removesuffix(LARGER)]


def edits_tests(proposer: str) -> bool:
    return proposer.removesuffix(LARGER) in PROPOSERS and role_of(proposer).edits_tests


def agent_leads(spec: GoalSpec) -> bool:
    endpoints = spec.models.endpoints
    return bool(endpoints) and _is_hosted(endpoints[0]) and endpoints[0].context_tokens >= CAPABLE_CONTEXT


def first_lanes(spec: GoalSpec) -> list[Lane]:
    lanes = [Lane(proposer=name) for name, role in PROPOSERS.items() if role.always and not role.waits]
    if spec.models.endpoints:
        local = not _is_hosted(spec.models.endpoints[0])
        waits = {name: role.waits[local] for name, role in PROPOSERS.items() if role.always and role.waits}
        scale = min(1, spec.budget.max_seconds / 4 / waits[REWRITE])
        if agent_leads(spec):
            waits[AGENT], waits[REWRITE] = waits[REWRITE], waits[AGENT]
        lanes += [Lane(proposer=name, seconds=scale * seconds) for name, seconds in waits.items()]
    return lanes


def next_search(state: GoalState) -> Search:
    lanes = {lane.proposer: lane.seconds for lane in state.lanes if not lane.closed}
    if agent_leads(state.spec) and not lanes.keys().isdisjoint([AGENT, AGENT + LARGER]):
        lanes = {name: seconds for name, seconds in lanes.items() if name.removesuffix(LARGER) != REWRITE}
    endpoints = state.spec.models.endpoints
    if endpoints and not _is_hosted(endpoints[0]) and SEARCH in lanes:
        lanes[SEARCH] += LATE_SEARCH_SURCHARGE * max(0, lanes[SEARCH] - FRUITFUL_SEARCH_SECONDS)
    proposer = min(lanes, key=lanes.__getitem__)
    asked = endpoints_of(state.spec, proposer)
    # A local model needs the cores itself.
    shares = SEARCH in lanes and asked and _is_hosted(asked[0])
    return search_with(state, proposer, meanwhile=SEARCH if shares else "")


def search_with(state: GoalState, proposer: str, meanwhile: str = "") -> Search:
    limit = state.spec.budget.max_candidates
    most = limit - state.goal.usage.candidates if limit else None
    return Search(proposer, state.contradictions >= CONTRADICTIONS_ALLOWED, meanwhile, most)


def endpoints_of(spec: GoalSpec, proposer: str) -> list[ModelEndpoint]:
    if proposer.removesuffix(LARGER) not in ASKING:
        return []
    return [spec.models.larger] if proposer.endswith(LARGER) else list(spec.models.endpoints)


def lane_of(state: GoalState, proposer: str) -> Lane:
    return next(lane for lane in state.lanes if lane.proposer == proposer)


def _is_hosted(endpoint: ModelEndpoint) -> bool:
    return endpoint.provider not in LOCAL_PROVIDERS and not endpoint.on_cpu
