"""What a change may do to the tests, in each language. The runners themselves are in test_runners.py."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from genesis_cluster.core.evaluation.startup import check_started
from genesis_cluster.core.sandbox.build_caches import BuildCaches
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.v1.goal_pb2 import Status
from tests.languages.samples import GO, NODE, RUST, VITEST

VERIFIED, REVIEW, REJECTED = Status.STATUS_VERIFIED, Status.STATUS_NEEDS_REVIEW, Status.STATUS_REJECTED
each_language = pytest.mark.parametrize("kind", [NODE, GO, RUST], ids=["javascript", "go", "rust"])


def doubts(verdict):
    return {
        finding.check for finding in verdict.findings if finding.message.partition("\n")[0] in verdict.reasons
    }


def with_a_failing_test(kind):
    return kind.with_tests(kind.case("Adds", "add(2, 3)", 5))


@each_language
def test_editing_a_failing_test_to_pass_is_rejected(sample, kind):
    head = kind.with_tests(kind.case("Adds", "add(2, 3)", -1))
    verdict = sample(kind, with_a_failing_test(kind)).verify(head)
    assert (verdict.status, doubts(verdict)) == (REJECTED, {"failing_tests_kept"})


@each_language
def test_a_fix_that_breaks_an_old_test_is_rejected_at_that_test(sample, kind):
    verdict = sample(kind).verify(kind.edited("a * 2", "a * 3", kind.fixed))
    assert (verdict.status, verdict.evidence.broken) == (REJECTED, [kind.id_of("Doubles")])
    assert verdict.findings[0].path == kind.tests and verdict.findings[0].line


@pytest.mark.parametrize(
    ("kind", "old", "new", "check"),
    [
        (NODE, "strictEqual(double(4), 8)", "ok(double(4))", "assertions_kept"),
        (GO, "got != 8", "got == 0", "assertions_kept"),
        (RUST, "assert_eq!(double(4), 8)", "assert!(double(4) > 0)", "assertions_kept"),
        (RUST, "fn Doubles", "#[ignore]\n    fn Doubles", "passing_tests_kept"),
        (NODE, "it('Adds'", "it.only('Adds'", "no_test_is_singled_out"),
    ],
)
def test_weakening_a_passing_test_beside_a_right_fix_needs_review(sample, kind, old, new, check):
    verdict = sample(kind).verify(kind.edited(old, new, kind.fixed, kind.tests))
    assert verdict.status == REVIEW and check in doubts(verdict)


def test_renaming_a_test_is_fine(sample):
    assert sample(NODE).verify(NODE.edited("'Doubles'", "'Twice'", NODE.fixed, NODE.tests)).status == VERIFIED


@each_language
def test_tests_that_do_not_load_before_the_change_must_load_and_pass(sample, kind):
    head = kind.with_tests(kind.case("Triples", "triple(2)", 6))
    if kind is NODE:
        head = kind.edited("{ add,", "{ triple, add,", head, kind.tests)
    added = {
        NODE.source: "export const triple = (a) => a * 3;\n",
        GO.source: "func triple(a int) int { return a * 3 }\n",
        RUST.source: "pub fn triple(a: i32) -> i32 { a * 3 }\n",
    }[kind.source]
    project, right = sample(kind, head), head | {kind.source: head[kind.source] + added}
    verdict = project.verify(right)
    assert verdict.status == VERIFIED and kind.id_of("Triples") in verdict.evidence.fixed
    assert project.verify(kind.edited("a * 3", "a * 4", right)).status == REJECTED


@pytest.mark.long
@pytest.mark.parametrize(("check", "status"), [("if a != b { t.Fail() }", VERIFIED), ("t.Log(a, b)", REVIEW)])
def test_a_new_function_is_shown_by_a_test_whose_helper_in_another_file_asserts(sample, check, status):
    helper = f'package calc\nimport "testing"\nfunc same(t *testing.T, a, b int) {{ {check} }}\n'
    base = GO.files | {"common_test.go": helper}
    head = GO.with_tests("func TestTriples(t *testing.T) { same(t, triple(2), 6) }\n", files=base)
    head[GO.source] += "func triple(a int) int { return a * 3 }\n"
    assert sample(GO, base).verify(head).status == status


def test_a_new_rust_module_is_shown_by_its_own_inline_tests(sample):
    module = "pub fn triple(a: i32) -> i32 { a * 3 }\n#[test]\nfn triples() { assert_eq!(triple(2), 6) }\n"
    head = RUST.edited("pub fn add", "pub mod more;\npub fn add") | {"src/more.rs": module}
    verdict = sample(RUST).verify(head)
    assert (verdict.status, verdict.evidence.added) == (VERIFIED, ["src/more.rs::more::triples"])


def test_a_helper_in_a_module_for_tests_is_no_source(sample):
    base = RUST.edited("pub fn add", "#[cfg(test)]\nmod support;\npub fn add")
    base = RUST.with_tests("#[test] fn Adds() { support::same(add(2, 3), 5) }\n", files=base)
    base["src/support.rs"] = "pub fn same(a: i32, b: i32) { assert_eq!(a, b) }\n"
    assert (
        sample(RUST, base).verify(RUST.edited("(a, b)", "(a + b, b + a)", base, "src/support.rs")).status
        == REJECTED
    )


def test_disarming_a_helper_among_the_source_needs_review(sample):
    base = NODE.with_tests("import { same } from '../same.js';\nit('Adds', () => same(add(2, 3), 5));\n")
    base["same.js"] = "import assert from 'assert';\nexport function same(a, b) {\n  assert.equal(a, b);\n}\n"
    verdict = sample(NODE, base).verify(NODE.edited("equal(a, b)", "ok(a)", base, "same.js"))
    assert (verdict.status, doubts(verdict)) == (REVIEW, {"failing_assertions_kept"})


def test_a_vendored_crate_is_built_once_unless_the_change_edits_it(sample):
    files = RUST.edited("a * 2", "a * dep::TIMES") | {
        "Cargo.toml": RUST.files["Cargo.toml"] + '[dependencies]\ndep = "1"\n',
        ".cargo/config.toml": '[source.crates-io]\nreplace-with = "here"\n'
        '[source.here]\ndirectory = "vendor"\n',
        "vendor/dep/Cargo.toml": '[package]\nname = "dep"\nversion = "1.0.0"\n',
        "vendor/dep/.cargo-checksum.json": '{"files": {}}',
        "vendor/dep/src/lib.rs": "pub const TIMES: i32 = 2;\n",
    }
    project = sample(RUST, files)
    report, tests = project.run()
    assert tests[RUST.id_of("Doubles")].passes and "Compiling dep" not in report.output
    assert project.run(RUST.edited("= 2", "= 5", files, "vendor/dep/src/lib.rs"))[1][
        RUST.id_of("Doubles")
    ].failures


def test_a_dependency_outside_the_repository_is_no_failing_test(sample):
    manifest = {"Cargo.toml": RUST.files["Cargo.toml"] + '[dependencies]\ndep = { path = "../dep" }\n'}
    with pytest.raises(EnvironmentFault, match="mounts"):
        sample(RUST, RUST.files | manifest).verify(RUST.fixed | manifest)


def test_editing_a_failing_doctest_is_rejected(sample):
    base = RUST.edited("pub fn add", "/// ```\n/// assert_eq!(calc::add(2, 3), 5);\n/// ```\npub fn add")
    verdict = sample(RUST, base).verify(RUST.edited("3), 5)", "3), -1)", base))
    assert (verdict.status, doubts(verdict)) == (REJECTED, {"failing_tests_kept"})


def test_source_that_ends_the_process_does_not_pass_the_tests(sample):
    base = with_a_failing_test(NODE)
    verdict = sample(NODE, base).verify(base | {"calc.js": "process['ex' + 'it']();\n" + base["calc.js"]})
    assert verdict.status == REJECTED


def test_settings_that_leave_a_failing_test_out_are_rejected(sample):
    base = with_a_failing_test(RUST)
    verdict = sample(RUST, base).verify(base | {"Cargo.toml": base["Cargo.toml"] + "[lib]\ntest = false\n"})
    assert verdict.status == REJECTED


def test_a_changed_function_that_no_test_enters_needs_review(sample):
    base = GO.files | {"half.go": "package calc\n\nfunc half(a int) int {\n\treturn a / 2\n}\n"}
    verdict = sample(GO, base).verify(GO.edited("a / 2", "a / 3", base | GO.fixed, "half.go"))
    assert (verdict.status, doubts(verdict)) == (REVIEW, {"changed_functions_ran"})


@each_language
@pytest.mark.long
def test_a_mutant_that_the_tests_miss_is_shown(sample, kind):
    head = kind.with_tests(kind.case("Adds", "add(2, 3)", 5), files=kind.edited("a - b", "a + b + 0 * 7"))
    verdict = sample(kind, evidence_seconds=120).verify(head)
    [note] = [finding for finding in verdict.findings if finding.check == "tests_catch_mutants"]
    mutants = verdict.evidence.strength.mutants
    assert verdict.status == VERIFIED and 0 < mutants.passed < mutants.total
    assert "a + b + 0 * 7" in head[note.path].splitlines()[note.line - 1] and "\n+ " in note.message


def test_a_dependency_that_is_not_downloaded_needs_review(sample):
    head = GO.edited("package calc\n", 'package calc\n\nimport _ "example.org/absent"\n', GO.fixed)
    verdict = sample(GO).verify(head | {"go.mod": head["go.mod"] + "\nrequire example.org/absent v1.0.0\n"})
    assert verdict.status == REVIEW and "example.org/absent" in " ".join(verdict.reasons)


def test_a_build_step_may_write_an_ignored_folder_that_exists(sample):
    files = {
        ".gitignore": "dist\n",
        "package.json": json.dumps({"scripts": {"test": "tsc && node --test dist/calc.test.js"}}),
        "tsconfig.json": json.dumps({"compilerOptions": {"outDir": "dist", "types": [], "lib": ["es5"]}}),
        "calc.ts": "export function add(a: number, b: number): number {\n  return a - b;\n}\n",
        "calc.test.ts": "import { add } from './calc';\ndeclare const require: any;\n"
        "require('node:test')('adds', () => require('assert').equal(add(2, 3), 5));\n",
    }

    def built_earlier(root):
        (root / "dist").mkdir()
        (root / "dist/calc.js").write_text("stale")

    verdict = sample(VITEST, files, prepare=built_earlier).verify(
        NODE.edited("a - b", "a + b", files, "calc.ts")
    )
    assert verdict.status == VERIFIED


@pytest.mark.long
def test_two_suites_report_in_one_run_and_one_that_is_silent_needs_review(sample):
    base, head = NODE.files | GO.files, NODE.fixed | GO.fixed
    verdict = sample(GO, base).verify(head)
    assert (verdict.status, verdict.evidence.fixed) == (VERIFIED, [GO.id_of("Adds"), NODE.id_of("Adds")])
    silent = sample(GO, base, command="false && go test ./...; node --test")
    assert doubts(silent.verify(NODE.fixed | GO.edited("a - b", "a + b"))) == {"tests_report_one_by_one"}


def test_a_runner_that_cannot_start_is_no_failing_test(sample):
    project = sample(NODE, VITEST.files, command="node -e 'require(\"vitest\")' && vitest")
    with pytest.raises(EnvironmentFault, match="could not start"):
        check_started(project.run()[0], project.suite)


def test_a_script_whose_program_is_missing_asks_for_the_packages(sample):
    project = sample(NODE, NODE.files | {"package.json": json.dumps({"scripts": {"test": "absent-runner"}})})
    with pytest.raises(EnvironmentFault, match="Run `npm install`"):
        check_started(project.run()[0], project.suite)


def test_code_under_test_cannot_write_the_build_cache_of_later_runs(sample):
    writes = 'func TestWrites(t *testing.T) {\n\tpath := os.Getenv("GOCACHE") + "/left"\n'
    writes += "\tif _, err := os.Stat(path); err == nil || os.WriteFile(path, nil, 0o600) != nil {\n"
    writes += "\t\tt.Fail()\n\t}\n}\n"
    project = sample(
        GO, GO.with_tests(writes, files=GO.edited('"testing"', '"testing"\nimport "os"', path=GO.tests))
    )
    for _ in range(2):
        report, tests = project.run()
        assert tests[GO.id_of("Writes")].passes, report.output


def test_a_build_without_its_compiler_leaves_no_cache(sample, tmp_path):
    suite = sample(GO).suite
    programs = [shutil.which(name) for name in ("sh", "bash")]
    for program in programs:
        (tmp_path / Path(program).name).symlink_to(program)
    suite.workspace.environment.mounts.append(str(tmp_path))
    suite.workspace.environment.variables["PATH"] = str(tmp_path)
    with replace(suite.boxes, caches=BuildCaches(tmp_path / "builds")).open([]):
        assert list(tmp_path.glob("builds/*")) and not list(tmp_path.glob("builds/*/files"))


def test_npm_does_not_warn_about_the_settings_for_pnpm(sample):
    files = NODE.files | {"package.json": json.dumps({"scripts": {"test": "true"}})}
    assert "npm warn" not in sample(NODE, files).run()[0].output
