"""The part of a long text that a query is about."""

import re

from genesis_cluster.faculties.memory.keywords import search_terms

MOST_CHARACTERS = 20_000


def excerpt(text: str, query: str, characters: int) -> str:
    """The stretch of about that length that has the most of the query's terms, best in its middle."""
    if len(text) <= characters:
        return text
    asked = set(search_terms(query[:characters], is_query=True))
    # Thirds of a stretch, cut between words where there are any.
    third = characters // 3
    parts = re.findall(rf"(?s).{{1,{third}}}(?:\s|$)|.{{{third}}}", text[:MOST_CHARACTERS])
    terms = [asked.intersection(search_terms(part)) for part in parts]

    def worth(middle: int) -> tuple[int, int]:
        return len(set().union(*terms[max(0, middle - 1) : middle + 2])), len(terms[middle])

    start = max(0, min(max(range(len(parts)), key=worth) - 1, len(parts) - 3))
    return "".join(parts[start : start + 3])
