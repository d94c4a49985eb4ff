"""Which schemas are worth a goal's first candidates."""

from collections.abc import Sequence

from genesis_cluster.core.proposers.schemas.pattern import Pattern
from genesis_cluster.v1.dream_pb2 import Schema

MOST_GUESSES = 4


def worth_trying(schemas: Sequence[Schema]) -> list[Schema]:
    """A long history gives so many guesses that they would only hold up edit search, so they are left out."""
    others = [schema for schema in schemas if not _is_guess(schema)]
    return others if len(schemas) - len(others) > MOST_GUESSES else list(schemas)


def _is_guess(schema: Schema) -> bool:
    """It matches any code, and nothing speaks for it but the one commit that it came from."""
    is_from_one_commit = len(schema.precedents) == 1 and schema.precedents[0].source.startswith("commit ")
    return is_from_one_commit and not schema.passed and any(Pattern.of(rule).bare for rule in schema.rules)
