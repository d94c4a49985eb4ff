"""Each runner, for real: what it reports, and that a fix with a test is verified."""

import json

import pytest

from genesis_cluster.internal.testing_pb2 import Outcome, Runner, RunOptions
from genesis_cluster.v1.goal_pb2 import Status
from genesis_cluster.v1.workspace_pb2 import Isolation
from tests.languages.samples import AVA, GO, JEST, MAVEN, MOCHA, NODE, RUST, SAMPLES, VITEST

PASSED, FAILED, SKIPPED = Outcome.OUTCOME_PASSED, Outcome.OUTCOME_FAILED, Outcome.OUTCOME_SKIPPED
every_runner = pytest.mark.parametrize(
    "kind",
    [
        pytest.param(kind, id=name, marks=pytest.mark.long if name in ("gradle", "ava") else ())
        for name, kind in SAMPLES.items()
    ],
)


def outcomes(tests):
    return {name: test.outcome for name, test in tests.items()}


@every_runner
def test_each_test_reports_with_the_place_of_its_failure(sample, kind):
    files = kind.with_tests(
        kind.case("Adds", "add(2, 3)", 5), kind.skipped, kind.case("Zero", "add(2, 0)", 2)
    )
    report, tests = sample(kind, files).run()
    wanted = {"Doubles": PASSED, "Adds": FAILED, "Waits": SKIPPED, "Zero": PASSED}
    assert outcomes(tests) == {kind.id_of(name): outcome for name, outcome in wanted.items()}, report.output
    assert (report.runner, report.finished, bool(report.exit_code)) == (Runner.RUNNER_REPORTER, True, True)
    failure = tests[kind.id_of("Adds")]
    assert "-1" in failure.message and failure.traceback[-1].path == failure.path == kind.tests
    line = failure.traceback[-1].line
    assert "add(2, 3)" in "".join(files[kind.tests].splitlines()[line - 2 : line])


@pytest.mark.parametrize(
    "name",
    [
        *(pytest.param(name, marks=pytest.mark.repeats) for name in ("node", "go", "cargo")),
        "vitest",
        *(pytest.param(name, marks=pytest.mark.long) for name in ("jest", "mocha", "ava")),
        pytest.param("maven", marks=[pytest.mark.repeats, pytest.mark.long]),
    ],
)
def test_a_fix_with_a_test_is_verified_and_its_unrun_lines_are_named(sample, name):
    kind = SAMPLES[name]
    guard = {
        "go": "if a > 99 {\n\t\treturn 0\n\t}\n\treturn a + b",
        "cargo": "if a > 99 {\n        return 0;\n    }\n    a + b",
    }.get(name, "if (a > 99)\n    return 0;\n  return a + b")
    head = kind.edited("a + b" if kind is RUST else "return a + b", guard, kind.fixed)
    verdict = sample(kind).verify(head)
    assert verdict.status == Status.STATUS_VERIFIED
    evidence = verdict.evidence
    assert (evidence.added, evidence.fixed) == ([kind.id_of("Adds")],) * 2
    [untested] = evidence.untested
    assert "return 0" in head[untested.path].splitlines()[untested.line - 1]


@pytest.mark.parametrize(
    "kind",
    [NODE, VITEST, JEST, MOCHA, pytest.param(AVA, marks=pytest.mark.long)],
    ids=["node", "vitest", "jest", "mocha", "ava"],
)
def test_a_file_that_does_not_load_leaves_the_others_to_run(sample, kind):
    report, tests = sample(kind, kind.files | {"test/a.test.js": "\nnull.a;\n"}).run(
        options=RunOptions(rounds=2)
    )
    assert (report.runs, tests[kind.id_of("Doubles")].passes) == (1, 2)
    assert outcomes(tests) == {"test/a.test.js": Outcome.OUTCOME_NOT_COLLECTED, kind.id_of("Doubles"): PASSED}
    failure = tests["test/a.test.js"]
    assert "null" in failure.message and failure.traceback[-1].line == 2, report.output


@pytest.mark.parametrize(
    ("kind", "crash", "outcome"),
    [
        (GO, "func TestCrash(t *testing.T) { var a []int; a[1] = 0 }\n", FAILED),
        (RUST, "#[test] fn Crash() { std::process::exit(0) }\n", Outcome.OUTCOME_CRASHED),
        (GO, "func TestCrash(t *testing.T) { for { } }\n", Outcome.OUTCOME_TIMED_OUT),
        (RUST, "#[test] fn Crash() { loop {} }\n", Outcome.OUTCOME_TIMED_OUT),
    ],
    ids=["go-panic", "cargo-exit", "go-hang", "cargo-hang"],
)
def test_a_test_that_ends_its_process_is_named_and_the_rest_still_run(sample, kind, crash, outcome):
    files = kind.with_tests(crash, kind.case("Zero", "add(2, 0)", 2))
    report, tests = sample(kind, files, test_seconds=1, slow_test_seconds=1).run()
    wanted = {"Doubles": PASSED, "Crash": outcome, "Zero": PASSED}
    assert outcomes(tests) == {kind.id_of(name): each for name, each in wanted.items()}, report.output
    assert report.finished


def test_a_javascript_file_that_hangs_is_named_and_the_rest_still_run(sample):
    files = NODE.files | {"test/a.test.js": "for (;;);"}
    report, tests = sample(NODE, files, test_seconds=2, slow_test_seconds=2).run()
    assert outcomes(tests) == {"test/a.test.js": Outcome.OUTCOME_TIMED_OUT, NODE.id_of("Doubles"): PASSED}
    assert report.finished


def test_go_reports_subtests_and_packages_and_runs_only_those_asked_for(sample):
    files = GO.files | {
        "a/a_test.go": 'package a\nimport "testing"\n'
        'func TestA(t *testing.T) {\n t.Run("one two", func(t *testing.T) { t.Fatal("no") })\n}\n',
        "b/b_test.go": 'package b\nimport "testing"\n\nfunc TestB(t *testing.T) { missing() }\n',
    }
    project = sample(GO, files)
    _, tests = project.run()
    assert outcomes(tests) == {
        "calc_test.go::TestDoubles": PASSED,
        "a/a_test.go::TestA": FAILED,
        "a/a_test.go::TestA/one_two": FAILED,
        "b/*.go": Outcome.OUTCOME_NOT_COLLECTED,
    }
    assert [(at.path, at.line) for at in tests["b/*.go"].traceback] == [("b/b_test.go", 4)]
    _, tests = project.run(options=RunOptions(only=["a/a_test.go::TestA"], rounds=3))
    assert {name: test.failures for name, test in tests.items()} == dict.fromkeys(
        ["a/a_test.go::TestA", "a/a_test.go::TestA/one_two"], 3
    )


@pytest.mark.parametrize("flags", ["--show-output", "--nocapture --test-threads=1"])
def test_what_a_rust_test_prints_is_not_taken_for_its_result(sample, flags):
    printing = '#[test] fn Good() { println!("FAILED") }\n#[test] fn Bad() { println!("ok"); panic!("no") }\n'
    report, tests = sample(RUST, RUST.with_tests(printing), f"cargo test --lib -- {flags}").run()
    wanted = {"Doubles": PASSED, "Good": PASSED, "Bad": FAILED}
    assert outcomes(tests) == {RUST.id_of(name): each for name, each in wanted.items()}, report.output


def test_cargo_reports_a_workspace_with_modules_and_doctests(sample):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["calc"]\nresolver = "2"\n',
        "calc/Cargo.toml": RUST.files["Cargo.toml"],
        "calc/src/lib.rs": "mod inner;\n/// ```\n/// assert_eq!(calc::one(), 2);\n/// ```\n"
        "pub fn one() -> u8 { 1 }\n",
        "calc/src/inner.rs": "#[test]\n#[should_panic]\nfn panics() { panic!() }\n",
        "calc/tests/outer.rs": "#[test]\nfn one() { assert_eq!(calc::one(), 1) }\n",
    }
    report, tests = sample(RUST, files).run()
    assert outcomes(tests) == {
        "calc/src/inner.rs::inner::panics": PASSED,
        "calc/tests/outer.rs::one": PASSED,
        "calc/src/lib.rs::doctest one": FAILED,
    }, report.output


@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn"])
def test_every_package_of_a_workspace_reports_though_one_fails(sample, manager):
    failing = NODE.with_tests(NODE.case("Adds", "add(2, 3)", 5))
    files = {
        f"packages/{name}/{path}": text.replace('"calc"', f'"{name}"')
        for name in "ab"
        for path, text in failing.items()
    }
    files |= {
        "npm": {"package.json": json.dumps({"workspaces": ["packages/*"]})},
        # The version that it names is not here, and a script that starts pnpm must not look for it either.
        "pnpm": {
            "package.json": '{"packageManager": "pnpm@10.0.0", "scripts": {"test": "pnpm -r test"}}',
            "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
        },
        "yarn": {
            "package.json": json.dumps(
                {
                    "private": True,
                    "workspaces": ["packages/*"],
                    "scripts": {"test": "yarn workspaces run test"},
                }
            ).replace("{", '{"version": "1.0.0", ', 1),
            "yarn.lock": "",
            **{
                path: text.replace("{", '{"version": "1.0.0", ', 1)
                for path, text in files.items()
                if "json" in path
            },
        },
    }[manager]
    project = sample(VITEST, files)
    report, tests = project.run()
    assert project.suite.workspace.environment.test_command.startswith(manager)
    assert outcomes(tests) == {
        f"packages/{name}/{NODE.id_of(test)}": outcome
        for name in "ab"
        for test, outcome in (("Doubles", PASSED), ("Adds", FAILED))
    }, report.output


def test_a_runner_that_a_test_starts_does_not_report(sample):
    starts = "import { spawnSync } from 'child_process';\n"
    starts += "it('Starts', () => { spawnSync('node', ['--test', 'inner.mjs']) });\n"
    inner = "import test from 'node:test';\ntest('inner', () => { throw 1 });\n"
    _, tests = sample(NODE, NODE.with_tests(starts, files={"inner.mjs": inner})).run()
    assert outcomes(tests) == {NODE.id_of("Doubles"): PASSED, NODE.id_of("Starts"): PASSED}


@pytest.mark.parametrize(
    "kind",
    [VITEST, GO, RUST, pytest.param(MAVEN, marks=pytest.mark.long)],
    ids=["vitest", "go", "cargo", "maven"],
)
def test_runners_work_without_user_namespaces(sample, kind):
    report, tests = sample(kind, isolation=Isolation.ISOLATION_LANDLOCK).run()
    assert outcomes(tests) == {kind.id_of("Doubles"): PASSED}, report.output
