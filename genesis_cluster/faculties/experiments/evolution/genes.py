"""What can mutate, and into what. Safety text, budgets and the evaluator are not here, so out of reach."""

from collections.abc import Iterator

from genesis_cluster.core.proposers.rewrite import prompts, proposer
from genesis_cluster.v1.evolution_pb2 import Genome

Allele = float | int | str

# Each gene's values, the built-in one first.
SEARCH_GENES: dict[str, tuple[Allele, ...]] = {
    "focus": (1, 0.5, 2),
    "persistence": (1, 0.25, 4),
}
MODEL_GENES: dict[str, tuple[Allele, ...]] = {
    "head_start": (1, 0.25, 3),
    "temperature": (proposer.TEMPERATURE, 0.4, 1.0),
    "samples": (proposer.SAMPLES, 1, 6),
    "persona": (
        prompts.PERSONA,
        "You are a careful debugger, who changes as little as possible.",
        "You are a senior engineer, who trusts the documentation over the code.",
    ),
    "request": (
        prompts.REQUEST,
        "Find the line that causes the failure, and correct it.",
        "Make the code do what it is meant to do, in edge cases too.",
    ),
}


def mutations(parent: Genome, *, with_model: bool) -> Iterator[tuple[str, Genome]]:
    """Every genome that differs from the parent in one gene, each with that difference in words."""
    for gene, alleles in (SEARCH_GENES | (MODEL_GENES if with_model else {})).items():
        present = getattr(parent, gene) or alleles[0]
        for allele in alleles:
            if allele != present:
                genome = Genome.FromString(parent.SerializeToString())
                genome.ClearField(gene) if allele == alleles[0] else setattr(genome, gene, allele)  # type: ignore[arg-type]
                yield f"{gene}: {_shown(present)} -> {_shown(allele)}", genome


def _shown(allele: Allele) -> str:
    return repr(allele) if isinstance(allele, str) else f"{allele:g}"
