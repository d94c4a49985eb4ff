"""Ten kinds of bug that recur, each in five pieces of code. A model wrote them, for this benchmark.

In families.txt, «wrong|right» marks a bug, and lines that begin with ? are its checks. The last is hidden.
"""

import re
from dataclasses import dataclass
from pathlib import Path

_MARK = re.compile(r"«(.*?)\|(.*?)»", re.DOTALL)

# A library whose last release renamed and changed things. Every project has it, and may not change it.
VENDOR = """\
def format_amount(cents, *, currency):
    return f"{cents / 100:.2f} {currency}"


class Store:
    def __init__(self, **rows):
        self._rows = rows

    def lookup(self, key, fallback):
        return self._rows.get(key, fallback)
"""


@dataclass(frozen=True)
class Bug:
    family: str
    number: int
    code: str
    checks: list[str]

    @property
    def name(self) -> str:
        return f"{self.family} {self.number}"

    def source(self, *, fixed: bool) -> str:
        return _MARK.sub(r"\2" if fixed else r"\1", self.code)

    def tests(self, *, hidden: bool) -> str:
        checks = self.checks[-1:] if hidden else self.checks[:-1]
        tests = (f"\n\ndef test_{n}():\n    assert {check}\n" for n, check in enumerate(checks))
        return "from app import *\nfrom vendor import Store\n" + "".join(tests)


def stream() -> list[Bug]:
    """Every family's first bug, then every family's second, and so on."""
    bugs = []
    for section in Path(__file__).with_suffix(".txt").read_text("utf-8").split("## ")[1:]:
        family, _, pieces = section.partition("\n")
        for number, piece in enumerate(pieces.split("\n--\n"), start=1):
            code, *checks = piece.rstrip().split("\n? ")
            bugs.append(Bug(family, number, f"{code}\n", checks))
    return sorted(bugs, key=lambda bug: bug.number)
