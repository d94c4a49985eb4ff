"""A change as the lines that go and come. Those around it are left out, since they often hold keys."""

from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq

from genesis_cluster.base.secrets.privacy import redact

LONGEST_LINE = 600
# Further than any secret reaches, so that a cut cannot hide one from the shield.
MARGIN = 10_000


def changed_lines(before: bytes | None, after: bytes | None) -> list[str]:
    old, new = ((content or b"").decode("utf-8-sig", "replace").splitlines() for content in (before, after))
    # difflib is quadratic at worst, and ~/.claude.json can have a hundred thousand lines.
    for _ in ("head", "tail"):
        same = sum(takewhile(bool, map(eq, old, new)))
        old, new = old[same:][::-1], new[same:][::-1]
    lines = []
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            lines += [f"- {_shown(line)}" for line in old[old_start:old_end]]
            lines += [f"+ {_shown(line)}" for line in new[new_start:new_end]]
    return lines


def _shown(line: str) -> str:
    """A long one's end, which is where an entry goes."""
    shown = redact(line[-MARGIN:])
    return shown if len(shown) <= LONGEST_LINE else f"...{shown[-LONGEST_LINE:]}"
