"""What proposers need to know of their own candidates."""

from collections.abc import Sequence

from genesis_cluster.internal.search_pb2 import Candidate, Edit


def identity(candidate: Candidate) -> bytes:
    """The same for candidates with the same edits."""
    return Candidate(edits=candidate.edits).SerializeToString()


def spliced(data: bytes, edits: Sequence[Edit]) -> bytes:
    """`edits` are of one file, in its order."""
    for edit in reversed(edits):
        data = data[: edit.start] + edit.replacement + data[edit.end :]
    return data
