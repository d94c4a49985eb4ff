"""Whether two texts are one statement. Vectors cannot say: "A calls B" is very like "B calls A"."""

# English words whose choice or absence leaves a statement as it is.
_FILLERS = {"a", "an", "the", "is", "are", "gets", "we", "our", "please"}
# A clause that begins so may stand at either end. Any other order may be an order of steps.
_CIRCUMSTANCES = {"after", "before", "during", "every", "for", "if", "in", "on", "unless", "when"}


def same_statement(one: str, other: str) -> bool:
    """The same words in the same order, apart from fillers and a clause that changed ends."""
    return bool(_readings(one) & _readings(other) - {()})


def _readings(text: str) -> set[tuple[str, ...]]:
    clauses = [_words(clause) for clause in text.split(", ")]
    movable = len(clauses) == 2 and not _CIRCUMSTANCES.isdisjoint(clauses[0][:1])
    orders = [clauses, clauses[::-1]] if movable else [clauses]
    return {tuple(word for clause in order for word in clause) for order in orders}


def _words(clause: str) -> list[str]:
    # Case means something in options and code, and in a letter that names a thing.
    tokens = (token.rstrip(".!:;") for token in clause.split())
    cased = (
        t if t[:1] in "-`" or (len(t) == 1 and place) else t.casefold() for place, t in enumerate(tokens)
    )
    return [word for word in cased if word and word not in _FILLERS]
