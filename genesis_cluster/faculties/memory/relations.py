"""How a new statement bears on an older one, judged from their words. The rules are for English."""

import re

from genesis_cluster.faculties.memory.claims import MOST_CHARACTERS, Claim, content_words, is_value
from genesis_cluster.faculties.memory.contradictions import contradicts
from genesis_cluster.v1.memory_pb2 import Relation

SAME_TOPIC = 0.3
RELATED = 0.6
PARAPHRASE = 0.85

_GROUNDS = {
    Relation.RELATION_DEPENDS_ON: re.compile(r"(?i)\b(?:depends? on|rel(?:y|ies) on|requires?|needs?)\b(.+)"),
    Relation.RELATION_CAUSED: re.compile(r"(?i)\b(?:because|caused by|due to|as a result of)\b(.+)"),
}


def relate(newer: str, older: str, similarity: float | None) -> tuple[Relation.ValueType, bool] | None:
    """The relation, and whether the older is its source. `similarity` is None without vectors."""
    if max(len(newer), len(older)) <= MOST_CHARACTERS:
        new, old, alike = Claim.of(newer), Claim.of(older), (similarity or 0) >= SAME_TOPIC
        if (alike or similarity is None) and contradicts(new, old, alike=alike):
            return Relation.RELATION_CONTRADICTS, False
        for flipped, (text, other) in enumerate(((newer, old), (older, new))):
            for relation, pattern in _GROUNDS.items():
                grounds = pattern.search(text)
                if grounds and _names(grounds[1], other) and not _names(text[: grounds.start()], other):
                    return relation, bool(flipped) != (relation == Relation.RELATION_CAUSED)
        if new.negated == old.negated and len(old.words) > 1:
            if set(old.words) < set(content_words(newer)):
                return Relation.RELATION_EXTENDS, False
            if old.words == new.words or ((similarity or 0) >= PARAPHRASE and _same_values(new, old)):
                return Relation.RELATION_SUPPORTS, False
    return (Relation.RELATION_RELATES_TO, False) if (similarity or 0) >= RELATED else None


def _names(text: str, claim: Claim) -> bool:
    return bool(claim.subject) and claim.subject <= set(content_words(text))


def _same_values(new: Claim, old: Claim) -> bool:
    return new.subject == old.subject and not any(map(is_value, set(new.words) ^ set(old.words)))
