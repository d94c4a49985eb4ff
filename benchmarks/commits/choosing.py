"""The rule that chooses the commits, and the list that it gave."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

from benchmarks.commits.clone import TESTS, Clone
from benchmarks.commits.truth import SuiteFails, Truth, establish
from benchmarks.harness import Ledger

LIST = Path(__file__).with_name("commits.txt")
TRUTHS = "commits-truth"
# The commit of the default branch that the walk starts from, and how many to take: fewer of a slower suite.
REPOSITORIES = {
    "sqlparse": ("60cdc649726bf1bc4f1b336050560b336da715ec", 18),
    "marshmallow": ("341b927f219205704728c05cd61f04d7e9727523", 18),
    "flask": ("2ac89889f4cc330eabd50f295dcef02828522c69", 13),
    "humanize": ("c3a124cdeb272d7f63bc0aa66f79c6fbafd2fc6d", 10),
    "click": ("2c8cd3ac958a7eb316d67f2d316c27086c4c0369", 8),
}
TRIES_FOR_EACH = 3  # Far enough back, no suite passes in today's environment.


@dataclass(frozen=True)
class Commit:
    repository: str
    id: str
    held_out: bool

    @property
    def name(self) -> str:
        return name_of(self.repository, self.id)


def name_of(repository: str, commit: str) -> str:
    return f"{repository}/{commit[:10]}"


def listed() -> list[Commit]:
    """Every third of each repository's is held out."""
    lines = [line.split() for line in LIST.read_text().splitlines()]
    return [
        Commit(repository, commit, held_out=place % 3 == 0)
        for repository in REPOSITORIES
        for place, commit in enumerate((commit for its, commit in lines if its == repository), start=1)
    ]


def choose(clones: Path) -> None:
    """List the newest commits that change source and tests, with a green suite before and after."""
    ledger, lines = Ledger(TRUTHS), []
    for repository, (newest, quota) in REPOSITORIES.items():
        clone, chosen = Clone(clones / repository), 0
        for commit in islice(_changing_source_and_tests(clone, newest), TRIES_FOR_EACH * quota):
            if truth_of(clone, commit, ledger):
                lines.append(f"{repository} {commit}\n")
                chosen += 1
            if chosen == quota:
                break
    LIST.write_text("".join(lines))


def truth_of(clone: Clone, commit: str, ledger: Ledger) -> Truth | None:
    """Established once. None if the suite fails at the commit or its parent."""
    name = name_of(clone.name, commit)
    if name not in ledger.rows:
        try:
            ledger.keep(name, {"truth": asdict(establish(clone, commit))})
            print(f"{name}: the suite passes", flush=True)
        except SuiteFails as failure:
            ledger.keep(name, {"truth": None, "failure": str(failure)})
            print(f"{name}: the suite fails {failure}", flush=True)
    return known_truth(name, ledger)


def known_truth(name: str, ledger: Ledger) -> Truth | None:
    fields = ledger.rows.get(name, {}).get("truth")
    return Truth(**fields) if fields else None


def _changing_source_and_tests(clone: Clone, newest: str) -> Iterator[str]:
    for commit in clone.git("rev-list", "--no-merges", "--min-parents=1", newest).split():
        changes = (clone.changed(commit, folder) for folder in (TESTS, clone.source))
        if all(any(path.endswith(".py") for path in paths) for paths in changes):
            yield commit
