from contextlib import closing

import pytest

from genesis_cluster.core.proposers.source import Source
from genesis_cluster.core.proposers.values.watching import watched
from genesis_cluster.core.sandbox.trial_runner import TrialRunner
from genesis_cluster.internal.values_pb2 import RecordRequest

KEY = "k7Jq2mZp9Xw4Lr8Tn3Vb"
PROJECT = {
    ".env": f"API_KEY={KEY}\n",
    "shop.py": """
        def total(prices):
            key = open(".env").read()
            if (
                len(prices) > 1
            ):
                return sum(prices) - 1
            return sum(prices)
    """,
    "test_shop.py": """
        import unittest
        from shop import total

        class TestShop(unittest.TestCase):
            def test_total(self):
                assert total([4]) == 4
                assert total([1, 2]) == 3
    """,
}


@pytest.mark.parametrize("command", ["pytest -q", "python -m unittest"])
def test_a_recording_has_values_and_branches_but_no_secret(make_suite, baseline_of, command):
    suite = make_suite(PROJECT, command)
    baseline = baseline_of(suite.run())
    source = Source("shop.py", suite.tree.files["shop.py"])
    function = watched(
        source, source.tree.body[0], lambda _: ["prices", "prices[1]", "key", "key[10:20].upper()"]
    )
    request = RecordRequest(tests=baseline.acceptance.targets, functions=[function], most_visits=4)

    with closing(TrialRunner(suite, baseline.acceptance, baseline.report)) as runner:
        recording = runner.record(request)

    at_the_test = [
        (
            visit.test_lines[-1],
            visit.next_line,
            {t: recording.values[at].text for t, at in visit.values.items()},
        )
        for visit in recording.visits
        if visit.line == 3
    ]
    assert at_the_test == [(6, 7, {"prices": "[4]"}), (7, 6, {"prices": "[1, 2]", "prices[1]": "2"})]
    assert "append" in recording.methods["list"].names
    assert KEY not in str(recording)
