"""Orders a patch into steps, each of which `git apply` can take at once.

Given several commits at once, git renames and copies the files as they were before the first, and keeps
a file that one commit edits and the next deletes.
"""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from genesis_cluster.core.workspace.diffs.commits import commit_diffs
from genesis_cluster.core.workspace.diffs.names import NO_FILE, Names, split_label
from genesis_cluster.core.workspace.diffs.refusals import COMPARE_THE_ENDS, bad_patch
from genesis_cluster.core.workspace.diffs.sections import Section, read_sections
from genesis_cluster.core.workspace.paths import check_path
from genesis_cluster.core.workspace.render import quote_path

MAX_STEPS = 2000


@dataclass(frozen=True)
class FileDiff:
    source: str
    target: str
    section: Section

    @property
    def copies(self) -> bool:
        return b"copy from" in self.section.headers

    @property
    def renames(self) -> bool:
        return self.source != self.target and not self.copies

    @property
    def blobs(self) -> list[bytes]:
        """The abbreviated ids of the content before and after. Empty if the diff has none."""
        ids = self.section.headers.get(b"index", b"").partition(b" ")[0].split(b"..")
        return [each[:7] for each in ids] if len(ids) == 2 else []

    def text(self) -> bytes:
        """The section, with the prefixes a/ and b/."""
        section = self.section
        old, new = (quote_path(name).encode() for name in (f"a/{self.source}", f"b/{self.target}"))
        lines = [] if section.git_names is None else [b"diff --git %b %b" % (old, new)]
        lines += [b"%b %b" % header for header in section.headers.items()]
        for mark, name, label in zip((b"---", b"+++"), (old, new), section.labels or (), strict=False):
            given, time = split_label(label)
            lines.append(b"%b %b\t%b" % (mark, NO_FILE if given == NO_FILE else name, time))
        return b"\n".join([*lines, *section.body, b""])


Step = Sequence[FileDiff]


def read_steps(patch: bytes, paths: Collection[str]) -> list[Step]:
    """`paths` are the tree's. They settle names that could be read in two ways."""
    commits = [list(read_sections(diff)) for diff in commit_diffs(patch)]
    names = Names([section for commit in commits for section in commit], paths)
    diffs = [[FileDiff(*names.of(section), section) for section in commit] for commit in commits]
    for path in sorted(paths_of([diff for commit in diffs for diff in commit])):
        check_path(path)
    _check_order(diffs)
    steps = [step for commit in diffs for step in _split_joined(commit)]
    if not steps:
        raise bad_patch("holds no unified diff")
    if len(steps) > MAX_STEPS:
        raise bad_patch(f"is a series of more than {MAX_STEPS:,} commits", COMPARE_THE_ENDS)
    return steps


def paths_of(step: Step) -> set[str]:
    return {path for diff in step for path in (diff.source, diff.target)}


def split_chains(step: Step) -> Sequence[Step]:
    """The other reading of a rename to a name and then from it: two commits, and not one that swaps names."""
    steps: list[list[FileDiff]] = [[]]
    arrived: set[str] = set()
    for diff in step:
        if diff.source in arrived:
            steps.append([])
            arrived.clear()
        steps[-1].append(diff)
        if diff.source != diff.target:
            arrived.add(diff.target)
    return steps


def _split_joined(diffs: Step) -> Sequence[Step]:
    """Nothing marks where diffs were joined, but no single one comes back to a file."""
    steps: list[list[FileDiff]] = []
    written: dict[str, FileDiff] = {}
    vacated: set[str] = set()
    for diff in diffs:
        writer = written.get(diff.source)
        edited = writer is not None and writer.source == writer.target
        moves_again = diff.source != diff.target and diff.source in vacated
        if not steps or diff.target in written or moves_again or (diff.renames and edited):
            steps.append([])
            written, vacated = {}, set()
        steps[-1].append(diff)
        written[diff.target] = diff
        if diff.renames:
            vacated.add(diff.source)
    _check_copies(diffs, len(steps) > 1)
    return steps


def _check_copies(diffs: Step, is_split: bool) -> None:
    """A copy takes its source from before its own commit, so there the commits' bounds matter."""
    writers = {diff.target: diff for diff in diffs}
    # Git lists a commit's files in order.
    joined = is_split or any(os.fsencode(a.target) > os.fsencode(b.target) for a, b in pairwise(diffs))
    for diff in diffs:
        writer = writers.get(diff.source) if diff.copies else None
        if writer and (joined or (diff.blobs and diff.blobs[:1] == writer.blobs[1:])):
            raise bad_patch(
                f"joins several diffs, and does not show which version of {diff.source!r} is copied",
                COMPARE_THE_ENDS,
            )


def _check_order(commits: Sequence[Step]) -> None:
    latest: dict[str, list[bytes]] = {}
    for commit in commits:
        for diff in commit:
            earlier, blobs = latest.get(diff.target), diff.blobs
            leads_up = earlier and blobs and blobs[1] == earlier[0] and blobs[0] != earlier[1]
            if leads_up and blobs[1].strip(b"0") and diff.source == diff.target:
                raise bad_patch("lists its commits newest first", "Make it with `git log -p --reverse`.")
        for diff in commit:
            if diff.renames:
                latest.pop(diff.source, None)
        latest |= {diff.target: diff.blobs if diff.source == diff.target else [] for diff in commit}
