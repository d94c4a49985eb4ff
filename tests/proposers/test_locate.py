from dataclasses import replace

from genesis_cluster.core.proposers.locate import locate
from genesis_cluster.internal.testing_pb2 import OUTCOME_FAILED, Acceptance, TestReport, TestResult

SHOP = {
    "shop/__init__.py": "from .prices import price\n",
    "shop/rates.py": """\
        BASE = 19
        UNRELATED = 3
        RATES = {
            "food": 7,
            "other": BASE,
        }
        """,
    "shop/prices.py": """\
        from shop.rates import RATES

        def price(net, kind="other"):
            if net < 0:
                raise ValueError(net)
            if kind == "gift":
                return 0
            return (net
                    + RATES[kind])

        def unused():
            return 1
        """,
    "test_it.py": """\
        from shop import price

        def test_gift():
            assert price(1, "gift") == 0

        def test_other():
            assert price(100) == 120
        """,
}


def scores(problem):
    return {(suspect.path, suspect.line): suspect.score for suspect in locate(problem)}


def without_coverage(project, output):
    survey = TestReport(tests=[TestResult(id="command", outcome=OUTCOME_FAILED)], output=output)
    acceptance = Acceptance(targets=["command"], frozen_paths=["test_it.py"])
    return replace(project.problem(), survey=survey, acceptance=acceptance)


def test_every_line_of_the_statement_that_only_failing_tests_ran_comes_first(surveyed):
    found = scores(surveyed(SHOP).problem())

    assert list(found)[:2] == [("shop/prices.py", 8), ("shop/prices.py", 9)]
    assert not any(path == "test_it.py" for path, _ in found)


def test_data_that_failing_code_reads_is_suspect_across_imports(surveyed):
    found = scores(surveyed(SHOP).problem())

    assert found["shop/rates.py", 5] > found["shop/rates.py", 1]
    assert ("shop/rates.py", 2) not in found


def test_defaults_and_unreached_neighbours_are_suspect_but_other_functions_are_not(surveyed):
    found = scores(surveyed(SHOP).problem())

    assert found["shop/prices.py", 4] > found["shop/prices.py", 3] > found["shop/prices.py", 5]
    assert ("shop/prices.py", 12) not in found


def test_the_innermost_frame_breaks_a_tie(surveyed):
    project = surveyed(
        {
            "m.py": "def f(a):\n    b = a\n    c = b[0]\n",
            "test_it.py": "from m import f\ndef test_it(): f([])\n",
        }
    )

    assert next(iter(scores(project.problem()))) == ("m.py", 3)


def test_a_file_that_cannot_be_collected_points_at_its_traceback(surveyed):
    project = surveyed({"m.py": "A = 1\nB = A / 0\n", "test_it.py": "import m\n"})

    assert list(scores(project.problem())) == [("m.py", 2), ("m.py", 1)]


def test_without_coverage_what_the_tests_call_outranks_the_rest(surveyed):
    found = scores(without_coverage(surveyed(SHOP), "1 failed"))

    assert found["shop/prices.py", 8] > found["shop/rates.py", 5] > found.get(("shop/prices.py", 12), 0)


def test_without_coverage_a_printed_traceback_leads(surveyed):
    output = 'Traceback:\n  File "/somewhere/shop/prices.py", line 5, in price\nValueError: -1'

    assert next(iter(scores(without_coverage(surveyed(SHOP), output)))) == ("shop/prices.py", 5)


def test_code_that_fills_a_table_on_import_is_suspect_when_the_table_is_read(surveyed):
    units = """\
        SCALES = {}
        def define(name, scale):
            SCALES[name] = -scale
        def unrelated():
            return 1
        define("km", 1000)
        unrelated()
        def metres(name):
            return SCALES[name]
        """
    cases = "from units import metres\ndef test_km():\n    assert metres('km') == 1000\n"
    found = scores(surveyed({"units.py": units, "test_it.py": cases}).problem())

    assert {("units.py", 3), ("units.py", 6)} <= set(found)
    assert ("units.py", 5) not in found
