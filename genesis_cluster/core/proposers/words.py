"""Splits names and prose into words, in any script."""

import re

_WORD = re.compile(r"A+(?!a)|A?a+")


def words_in(text: str) -> frozenset[str]:
    """In lower case, with names split at underscores and capitals."""
    # `re` has no class for capitals beyond ASCII.
    cases = "".join("A" if each.isupper() else "a" if each.isalpha() else " " for each in text)
    return frozenset(text[word.start() : word.end()].lower() for word in _WORD.finditer(cases))
