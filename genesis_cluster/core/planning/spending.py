"""What a goal's proposers spend on their own threads, until it is charged to an event."""

from genesis_cluster.core.planning.token_budget import TokenBudget, provider_and_name
from genesis_cluster.stored.goal_pb2 import Event, GoalState


class Spending:
    def __init__(self, state: GoalState) -> None:
        budget = state.spec.budget
        limit = budget.max_tokens if budget.HasField("max_tokens") else None
        self.tokens = TokenBudget(limit, spent=state.goal.usage.model_tokens)
        self.sandbox_runs: list[int] = []

    def charge(self, event: Event, state: GoalState) -> None:
        spent = event.spent
        spent.model_tokens = self.tokens.spent - state.goal.usage.model_tokens
        while self.tokens.bills:
            name, read, written = self.tokens.bills.pop()
            model = provider_and_name(state.spec.models, name)
            spent.input_tokens[model] += read
            spent.output_tokens[model] += written
        while self.tokens.askings:
            event.askings.append(self.tokens.askings.pop(0))
        while self.sandbox_runs:
            spent.sandbox_runs += self.sandbox_runs.pop()
