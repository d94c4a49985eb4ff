"""Genesis's verdict on a commit, asked for with no option but the base."""

import time

from benchmarks.commits.clone import Clone
from benchmarks.harness import Row, verdict_row
from genesis_cluster.client import Client
from genesis_cluster.errors import GenesisError

VERDICTS = "commits-verdicts"
AS_MERGED = "as-merged"


def judge(client: Client, clone: Clone, commit: str) -> Row:
    clone.check_out(commit)
    base, began = clone.parent(commit), time.monotonic()
    try:
        row = verdict_row(client.wait(client.verify(repo=clone.root, base=base).id))
    except GenesisError as error:
        row = {"status": "error", "error": str(error), "findings": []}
    return row | {"commit": commit, "seconds": round(time.monotonic() - began, 1)}
