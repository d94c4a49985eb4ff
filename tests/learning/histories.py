"""Made-up pasts, for the parts of learning that only read them."""

from itertools import count

from genesis_cluster.stored.learning_pb2 import Outcome

_numbers = count()


def outcome(*efforts, failure="KeyError", file="a.py", kind="add_guard", project="default", **fields):
    """Each effort is a proposer, its seconds, and "solved", "spent" or "cut"."""
    winner = next((name for name, _, end in efforts if end == "solved"), "")
    return Outcome(
        goal=f"{next(_numbers):012d}",
        project=project,
        situation={"failure": failure, "file": file},
        status="STATUS_VERIFIED" if winner else "STATUS_FAILED",
        proposer=winner,
        kind=kind if winner else "",
        efforts=[
            {
                "proposer": name,
                "model": {"rewrite": "small", "agent": "small", "rewrite-larger": "big"}.get(name, ""),
                "seconds": seconds,
                "solved": end == "solved",
                "spent": end == "spent",
            }
            for name, seconds, end in efforts
        ],
        **fields,
    )


def solved(**fields):
    return outcome(("search", 3, "solved"), **fields)


def unsolved(**fields):
    return outcome(("search", 9, "spent"), **fields)
