"""Reports that hold what a test's title, message or output may hold."""

import json

import pytest

from genesis_cluster.core.languages.go.reporter import GoReporter
from genesis_cluster.core.languages.javascript.reporter import JavaScriptReporter
from genesis_cluster.core.languages.junit import read_junit
from genesis_cluster.core.languages.reports import Paths
from genesis_cluster.internal.testing_pb2 import Outcome

PATHS = Paths("/r", {"a.test.js": b"", "go.mod": b"module a", "a_test.go": b"func TestA(t *testing.T) {}"})


@pytest.mark.parametrize(
    ("text", "shown"),
    [("cut \ud83d", r"cut \ud83d"), ("\udc00\U0001f600", "\\udc00\U0001f600"), (r"\ud83d",) * 2],
)
def test_a_javascript_failure_with_half_of_a_surrogate_pair_is_not_lost(text, shown):
    event = json.dumps({"file": "/r/a.test.js", "names": [text], "outcome": "FAILED", "message": text})
    [(_, result)] = JavaScriptReporter().read(event, "", PATHS).results
    assert (result.id, result.message) == (f"a.test.js::{shown}", shown)


def test_only_a_line_feed_ends_one_of_gos_events():
    events = [{"Action": "run"}, {"Action": "output", "Output": "a\x85b\n"}, {"Action": "fail"}]
    lines = [json.dumps(each | {"Package": "a", "Test": "TestA"}, ensure_ascii=False) for each in events]
    [(_, result)] = GoReporter().read("\n".join(lines), "", PATHS).results
    assert (result.outcome, result.message) == (Outcome.OUTCOME_FAILED, "a\x85b")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_may_quote_an_entity_but_not_declare_one(encoding):
    entity = '<!DOCTYPE a [<!ENTITY b "c">]>'
    report = f'<testsuite><testcase name="a"><failure><![CDATA[{entity}]]></failure></testcase></testsuite>'
    assert [each.message for each in read_junit([report.encode(encoding)], "/r", ())] == [entity]
    assert read_junit([f"<!-- <testsuite> -->{entity}{report}".encode(encoding)], "/r", ()) == []
