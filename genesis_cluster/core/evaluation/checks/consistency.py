"""The rule against blind edits that mend one fault in two ways."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from genesis_cluster.core.evaluation.findings import Finding, Place
from genesis_cluster.core.evaluation.judged_change import Change, JudgedChange


def blind_edit_is_consistent(patch: JudgedChange) -> Iterator[Finding]:
    """Each part is the first that its own test accepted. Where they differ, the tests leave a choice."""
    for source in patch.sources if patch.request.blind else ():
        first: dict[str, str] = {}
        for line, old, new in _replacements(source.change):
            if first.setdefault(old, new) != new:
                yield Finding.review(
                    f"a blind edit makes `{old}` into `{first[old]}` in one place and `{new}` in another, "
                    "so the tests may not say which is meant",
                    Place(source.path, line),
                )


def _replacements(change: Change) -> Iterator[tuple[int, str, str]]:
    old, new = (
        [line.strip().decode(errors="replace") for line in (side or b"").splitlines()]
        for side in (change.before, change.after)
    )
    for tag, old_start, old_end, start, end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "replace" and old_end - old_start == end - start:
            yield from zip(range(start + 1, end + 1), old[old_start:old_end], new[start:end], strict=True)
