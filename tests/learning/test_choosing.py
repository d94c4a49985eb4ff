from genesis_cluster.faculties.learning.schemas.choosing import MOST_GUESSES, worth_trying
from genesis_cluster.v1.dream_pb2 import Schema


def schema(before, *sources, passed=0):
    precedents = [{"source": source, "accepted": True} for source in sources]
    return Schema(rules=[{"before": before, "after": "f(_e1_)"}], precedents=precedents, passed=passed)


def test_many_rules_that_match_anything_wait_for_more_evidence_than_one_commit():
    kept = [
        schema("send(_e1_)", "commit 1"),
        schema("_e1_", "goal 1"),
        schema("_e1_", "commit 1", "commit 2"),
        schema("_e1_", "commit 1", passed=1),
    ]
    few = [schema("_e1_", "commit 3")] * MOST_GUESSES
    assert worth_trying(kept + few) == kept + few
    assert worth_trying(kept + few + few) == kept
