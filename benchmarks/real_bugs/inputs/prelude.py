"""Runs before each bug's program, in the clone's Python."""

import random

random.seed(0)


def show(function, *arguments, **options):
    """An exception counts by its class, since its wording is a matter of taste."""
    try:
        answer = repr(function(*arguments, **options))
    except Exception as error:
        answer = f"raises {type(error).__name__}"
    print(repr((*arguments, *options.items()))[:200], answer)


def numbers(count=300):
    """Whole and not, of either sign and of many sizes, and some just below a round one."""
    for _ in range(count):
        size, sign = random.randint(-3, 15), random.choice((1, 1, -1))
        yield sign * random.choice(
            (
                random.random() * 10**size,
                random.randint(0, 10 ** abs(size)),
                10 ** abs(size) - random.choice((1, 0.5)),
            )
        )


def texts(pieces, count=400, longest=8):
    for _ in range(count):
        yield "".join(random.choices(pieces, k=random.randint(1, longest)))


def tree(token):
    """Of sqlparse."""
    return (type(token).__name__, *map(tree, token.tokens)) if token.is_group else f"{token.ttype}:{token}"


def parsed(sql):
    import sqlparse

    return [tree(statement) for statement in sqlparse.parse(sql)]
