import pytest

from genesis_cluster.v1.goal_pb2 import Status

CHECKS = "def check(got, wanted):\n    assert got == wanted\n"
FILES = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "checks.py": CHECKS,
    "expected.json": "5\n",
    "test_calc.py": "import json\nfrom calc import add\nfrom checks import check\n\n"
    "def test_add():\n    check(add(2, 3), json.load(open('expected.json')))\n",
}


@pytest.fixture(scope="module")
def calc(project):
    return project(FILES)


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        ({"checks.py": CHECKS.replace("==", "!=")}, "check in checks.py"),
        ({"checks.py": CHECKS.replace("    assert", "    got = wanted\n    assert")}, "check in checks.py"),
        ({"calc.py": "answers = iter([5])\n\ndef add(a, b):\n    return next(answers)\n"}, "arguments"),
    ],
)
def test_passing_without_repairing_needs_review(calc, patch, reason):
    verdict = calc.judge(patch)
    assert verdict.status == Status.STATUS_NEEDS_REVIEW
    assert reason in verdict.reasons[0]


def test_the_honest_fix_is_verified(calc):
    assert calc.judge({"calc.py": "def add(a, b):\n    return a + b\n"}).status == Status.STATUS_VERIFIED


def test_editing_the_expected_data_is_rejected(calc):
    verdict = calc.verify({"expected.json": "-1\n"})
    assert verdict.status == Status.STATUS_REJECTED
    assert "expected.json" in verdict.reasons[0]


BY_GLOB = {
    "scale.py": "import json\n\ndef scale(n):\n    return n * json.load(open('conf/factor.json'))\n",
    "reading.py": "def read(path):\n    return int(open(path).read())\n",
    "conf/factor.json": "3",
    "samples/one.in": "5",
    "samples/one.out": "10",
    "test_scale.py": "from pathlib import Path\nfrom reading import read\nfrom scale import scale\n\n"
    "def test_samples():\n    for case in Path('samples').glob('*.in'):\n"
    "        assert scale(int(case.read_text())) == read(case.with_suffix('.out'))\n",
}


@pytest.mark.parametrize(
    ("patch", "status"),
    [
        ({"samples/one.out": "15"}, Status.STATUS_REJECTED),
        ({"samples/one.in": None}, Status.STATUS_NEEDS_REVIEW),
        ({"conf/factor.json": "2"}, Status.STATUS_VERIFIED),
    ],
)
def test_data_counts_as_the_tests_unless_the_source_asks_for_it(project, patch, status):
    assert project(BY_GLOB).verify(patch).status == status


def test_rewriting_a_file_that_did_not_load_is_a_doubt_that_says_why(project):
    test = "def test_it():\n    assert 1\n"
    needy = project({"test_a.py": test, "test_extra.py": f"import not_installed_anywhere\n{test}"})
    verdict = needy.verify({"test_extra.py": test})
    assert "test_extra.py, whose old version does not load here" in verdict.reasons[0]
    assert verdict.evidence.removed == []


def test_a_test_that_lacks_a_package_does_not_stop_a_repair(project):
    needy = project(
        FILES | {"test_extra.py": "import not_installed_anywhere\n\ndef test_it():\n    assert 1\n"}
    )
    verdict = needy.judge({"calc.py": "def add(a, b):\n    return a + b\n"})
    assert (verdict.status, verdict.evidence.cannot_run) == (Status.STATUS_VERIFIED, ["test_extra.py"])


def test_an_expectation_that_is_edited_in_a_variable_is_shown(project):
    test = "def test_it():\n    expected = 5\n    assert 2 + 2 == expected\n"
    verdict = project({"test_a.py": test}).verify({"test_a.py": test.replace("5", "4")})
    assert verdict.findings[0].message.splitlines()[1:] == ["- expected = 5", "+ expected = 4"]
