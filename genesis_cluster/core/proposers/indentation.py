"""Gives Python code another indentation. The lines of a long string are data, and keep theirs."""

import io
import tokenize
from collections.abc import Callable
from contextlib import suppress


def shifted(code: str, old: str, new: str) -> str:
    """The lines that begin with the margin `old` begin with `new`."""
    return reindented(code, lambda line: new + line[len(old) :] if line.startswith(old) and line else line)


def with_unit(code: str, old: str, new: str) -> str:
    """Each level of indentation that was written as `old` is written as `new`."""

    def converted(line: str) -> str:
        return new + converted(line[len(old) :]) if line.startswith(old) else line

    return reindented(code, converted)


def reindented(code: str, change: Callable[[str], str]) -> str:
    """`change` is given each line that does not begin inside a string."""
    inside: set[int] = set()
    if any(mark in code for mark in ('"""', "'''", "\\\n")):
        # In brackets, any indentation will do.
        tokens = tokenize.generate_tokens(io.StringIO(f"({code}\n)").readline)
        with suppress(tokenize.TokenError):
            inside = {number for token in tokens for number in range(token.start[0], token.end[0])}
    return "\n".join(line if at in inside else change(line) for at, line in enumerate(code.split("\n")))
