"""How a suite is divided, and when its parts may stand for the whole. No test is run."""

import pytest

from genesis_cluster.core.evaluation.splitting.division import Division, ending_digest
from genesis_cluster.internal.testing_pb2 import SuiteRecord, TestReport, TestResult

TESTS = [f"test_{number // 10:02}.py::test_{number}" for number in range(320)]
REST = range(10, 320)


def results(numbers, seconds=1.0, **outcomes):
    odd = {number: outcome.upper() for outcome, number in outcomes.items()}
    return {
        TESTS[n]: TestResult(id=TESTS[n], outcome=f"OUTCOME_{odd.get(n, 'PASSED')}", seconds=seconds)
        for n in numbers
    }


def report(tests, **fields):
    failed = any(test.outcome == TestResult(outcome="OUTCOME_FAILED").outcome for test in tests.values())
    usual = {"finished": True, "runs": 1, "listing": "same", "exit_code": int(failed)}
    usual["leftovers"] = dict.fromkeys(tests, "")
    return TestReport(tests=tests.values(), **usual | fields)


def division(excused=(), snapshot="base", **record):
    return Division(TESTS, excused, "same", snapshot, SuiteRecord(**record))


def tidy(numbers):
    return {TESTS[n]: "" for n in numbers}


def test_without_a_record_the_first_tests_speak_for_the_rest_but_not_the_very_first():
    assert division().durations(results([0], seconds=60)) is None
    assert sum(division().durations(results(range(4)))) == pytest.approx(320, abs=1)


def test_parts_follow_the_recorded_durations_end_at_files_and_shrink_towards_the_lead():
    divided = division(seconds={name: 10 if number >= 310 else 1 for number, name in enumerate(TESTS)})
    parts = list(divided.plan({}, divided.durations({}), start_seconds=1))
    assert [len(part) for part in parts[:2]] == [3, 3]
    assert len(next(divided.plan({}, divided.durations({}), 1, runs=2))) == 5
    assert [part.stop for part in parts] == [320, *(part.start for part in parts[:-1])]
    assert {part.start % 10 for part in parts[3:-4]} == {0}
    assert parts[-1].stop <= 6


def test_a_lost_part_is_handed_out_again_and_nothing_before_a_failure_is():
    divided, durations = division(), [1.0] * 320
    last, before = list(divided.plan({}, durations, 1))[:2]
    for part in (last, before):
        divided.hand_out(part)
    divided.take_back(last)
    assert divided.add(before, report(results(before, failed=before.start)), {})
    assert list(divided.plan({}, durations, 1)) == [last]


@pytest.mark.parametrize(
    "spoilt",
    [
        report(results(REST[1:])),
        report(results(REST), listing="another order"),
        report(results(REST), exit_code=1),
        report(results(REST, failed=20), exit_code=0),
        report(results(REST), finished=False),
        report(results(REST), runs=2),
        report(results(REST) | {"x.py": TestResult(id="x.py", outcome="OUTCOME_NOT_COLLECTED")}, exit_code=1),
    ],
    ids=["missing", "order", "threshold", "hidden failure", "unfinished", "crash", "collection"],
)
def test_a_part_counts_only_if_it_ran_just_its_tests_and_they_explain_its_exit_code(spoilt):
    divided, lead = division(), results(range(10))
    assert (divided.add(REST, spoilt, lead), divided.merged(report(lead))) == (False, None)


@pytest.mark.parametrize("outcome", ["failed", "skipped"])
def test_what_does_not_pass_in_a_part_waits_for_the_lead_unless_it_is_known(outcome):
    tests = results(REST, **{outcome: 100})

    def is_covered(reached, **known):
        divided = division(**known)
        assert divided.add(REST, report(tests), {})
        divided.update(tidy(range(reached)))
        return divided.covers_the_rest(results(range(reached), **{outcome: 100}))

    endings = {TESTS[100]: ending_digest(tests[TESTS[100]], "base")}
    assert [is_covered(100), is_covered(101), is_covered(10, endings=endings)] == [False, True, True]
    lasts = outcome == "skipped"
    assert is_covered(10, endings=endings, snapshot="later") == is_covered(10, excused=TESTS) == lasts


def test_the_whole_has_every_test_in_order_and_all_that_the_parts_touched():
    divided, lead = division(), results(range(12))
    divided.add(range(200, 320), report(results(range(200, 320)), loaded=["late.py"]), lead)
    divided.update(tidy(range(12)))
    assert divided.merged(report(lead)) is None
    divided.add(range(10, 200), report(results(range(10, 200)), shadowed={"a.py": "/copy"}), lead)
    divided.update({})
    whole = divided.merged(report(lead, seconds=13, loaded=["a.py"]))
    assert [test.id for test in whole.tests] == TESTS
    assert (whole.parts, whole.seconds, whole.loaded) == (3, 321, ["a.py", "late.py"])
    assert dict(whole.shadowed) == {"a.py": "/copy"}


@pytest.mark.parametrize(
    "lead",
    [
        report(results(range(12), failed=11)),
        report(results(range(12)), exit_code=1),
        report(results(range(12)), anomalies=["pytest.main was replaced"]),
    ],
    ids=["order matters", "exit code", "anomaly"],
)
def test_there_is_no_whole_if_the_lead_and_the_parts_disagree(lead):
    divided = division()
    assert divided.add(REST, report(results(REST)), {})
    divided.update(tidy(range(12)))
    assert divided.merged(lead) is None


def test_a_part_that_ran_later_tests_does_not_count():
    assert not division().add(range(10, 20), report(results(range(10, 21))), {})


def test_a_part_counts_only_once_each_earlier_test_is_seen_to_be_tidy():
    divided, lead = division(), results(range(10))
    assert divided.add(REST, report(results(REST)), lead)
    divided.update(tidy(range(9)))
    assert not divided.covers_the_rest(lead)
    divided.update(tidy(range(10)))
    assert divided.covers_the_rest(lead)


def test_a_part_is_run_again_after_each_untidy_test_that_it_lacked():
    divided, lead = division(), results(range(10))
    middle, last = range(10, 200), range(200, 320)

    def run(part, *untidy):
        first = [number for number in divided.hand_out(part).untidy if number < part.start]
        leftovers = tidy(part) | {TESTS[n]: "state in shapes" for n in untidy}
        assert divided.add(part, report(results([*first, *part]), leftovers=leftovers), lead)
        divided.update(tidy(range(10)) | {TESTS[3]: "the variable TZ"})
        return first

    def is_wanted_again():
        return any(part.stop == 320 for part in divided.plan(lead, [1.0] * 320, 1))

    assert (run(last), is_wanted_again()) == ([], False)
    assert (run(middle, 50), is_wanted_again(), divided.covers_the_rest(lead)) == ([3], True, False)
    assert (run(last), divided.covers_the_rest(lead)) == ([3, 50], True)
    assert [test.id for test in divided.merged(report(lead)).tests] == TESTS
    assert divided.still_untidy() == {TESTS[3], TESTS[50]}


def test_a_part_that_lacked_an_untidy_test_clears_none_of_its_own():
    """Its test 50 may undo what test 3 does, and so seem tidy without it."""
    divided, lead = division(), results(range(10))
    assert divided.add(range(10, 200), report(results(range(10, 200))), lead)
    assert divided.add(range(200, 320), report(results([3, *range(200, 320)]), leftovers={}), lead)
    divided.update(tidy(range(10)) | {TESTS[3]: "the variable TZ"})
    assert not divided.covers_the_rest(results(range(200)))


def test_recorded_untidy_tests_run_first_and_a_suite_of_little_else_is_not_split():
    assert division(untidy=[TESTS[7], TESTS[300], "gone"]).hand_out(range(100, 200)).untidy == [7]
    assert not list(division(untidy=TESTS[:200]).plan({}, [1.0] * 320, 1))
