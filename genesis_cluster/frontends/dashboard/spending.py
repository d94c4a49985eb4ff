"""Model tokens, and what they cost."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from genesis_cluster.base.home import Home
from genesis_cluster.frontends.gateway.prices import cost_of
from genesis_cluster.v1.goal_pb2 import Usage


@dataclass(frozen=True, slots=True)
class Spending:
    tokens: int
    by_model: tuple[tuple[str, int, int], ...]
    """Each model, with its input and output tokens."""

    @classmethod
    def of(cls, *usages: Usage) -> Self:
        by_model = (
            (model, read, usage.output_tokens[model])
            for usage in usages
            for model, read in usage.input_tokens.items()
        )
        return cls(sum(usage.model_tokens for usage in usages), tuple(by_model))


def priced(spendings: Sequence[Spending], home: Home) -> dict[str, Any]:
    """`cost` leaves out the `unpriced` tokens, and is None if nothing else was paid for."""
    read, written = Counter[str](), Counter[str]()
    for each in spendings:
        for model, input_tokens, output_tokens in each.by_model:
            read[model] += input_tokens
            written[model] += output_tokens
    spent = read + written
    costs = {model: cost_of(home, model, read[model], written[model]) for model in spent}
    tokens, cost = sum(each.tokens for each in spendings), sum(filter(None, costs.values()))
    unpriced = tokens > sum(spent[model] for model in spent if costs[model] is not None)
    return {
        "count": len(spendings),
        "tokens": tokens,
        "cost": None if unpriced and not cost else cost,
        "unpriced": unpriced,
        "models": [{"name": name, "tokens": used, "cost": costs[name]} for name, used in spent.most_common()],
    }
