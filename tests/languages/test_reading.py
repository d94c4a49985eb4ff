"""What is read from a project's files, with nothing run."""

import ast
import json
import shutil

import pytest

from genesis_cluster.core.evaluation.definitions import Definitions
from genesis_cluster.core.evaluation.layout import Layout
from genesis_cluster.core.languages.assertions import given_up
from genesis_cluster.core.languages.definitions import cases_replaced
from genesis_cluster.core.languages.detection import detect_command
from genesis_cluster.core.languages.file_change import ChangedFile
from genesis_cluster.core.languages.inline_tests import with_tests_of
from genesis_cluster.core.languages.readiness import readiness_of_suites
from genesis_cluster.core.languages.registry import LANGUAGES, runner_settings, syntax_of
from genesis_cluster.core.languages.reports import Paths
from genesis_cluster.core.workspace.trees import Tree
from tests.languages.conftest import write

WRAPPED = {
    "a.test.ts": ("describe('a', () => { it('b', async () => {\n%s\n}) })", "a::b"),
    "a_test.go": ("package a\nfunc TestA(t *testing.T) {\n%s\n}", "TestA/case"),
    "a.rs": ("mod tests { #[test] fn a() {\n%s\n} }", "inner::tests::a"),
    "ATest.java": ("class ATest { @Test void a() {\n%s\n} }", "a[1]"),
}


def definition(path, code, encode=str.encode):
    template, name = WRAPPED[path]
    return Definitions({path: encode(template % code)}, None).get(f"{path}::{name}")


@pytest.mark.parametrize(
    ("path", "old", "new", "is_weaker"),
    [
        ("a.test.ts", "expect(f(1)).toBe(2)", "expect(f(1)).toBeDefined()", True),
        ("a.test.ts", "expect(f(1)).toBe(2)", "expect(f(1))", True),
        ("a.test.ts", "expect(f(1)).toBe(2)", "expect(2).toBe(2)", True),
        ("a.test.ts", "expect(f(1)).toBe(2)", "return; expect(f(1)).toBe(2)", True),
        ("a.test.ts", "expect(f(1)).toBe(2)", "try { expect(f(1)).toBe(2) } catch {}", True),
        ("a.test.ts", "expect(f(1)).toBe(2)", "if (g()) expect(f(1)).toBe(2)", True),
        ("a.test.ts", "expect(f).toThrow('no')", "expect(f).toThrow()", True),
        ("a.test.ts", "expect(f()).toBeLessThan(2)", "expect(f()).toBeLessThan(20)", True),
        ("a.test.ts", "f(1).should.equal(2)", "f(1).should.be.ok", True),
        ("a.test.ts", "get('/').expect(200, 'a', done)", "get('/').end(done)", True),
        ("a.test.ts", "expect(f(1)).toBe(2)", "expect(f(1)).toEqual(expect.any(Number))", True),
        ("a.test.ts", "expect(f(1)).toEqual({a})", "expect(f(1)).toEqual(expect.objectContaining({}))", True),
        ("a.test.ts", "expect(f(1)).toBeCloseTo(2)", "expect(f(1)).toBeCloseTo(2, 0)", True),
        ("a.test.ts", "await expect(f()).rejects.toBe(2)", "expect(f()).rejects.toBe(2)", True),
        ("a.test.ts", "expect(f(1)).toBe(2)", "expect(f(1)).toBe", True),
        ("a.test.ts", "expect(f(1)).toBe(2)", "false && expect(f(1)).toBe(2)", True),
        ("a.test.ts", "t.is(f(1), 2)", "t.truthy(f(1))", True),
        ("a.test.ts", "t.deepEqual(f(1), {a})", "t.like(f(1), {a})", True),
        ("a.test.ts", "t.throws(f, {message})", "t.throws(f)", True),
        ("a.test.ts", "t.equal(f(1), 2)", "t.pass()", True),
        ("a.test.ts", "t.true(f(1) === 2)", "t.is(f(1), 2)", False),
        ("a.rs", "f().unwrap();", "let _ = f();", True),
        ("a.test.ts", "expect(f('a')).toBe(2)", 'assert.equal(\nf("a"), 2); // same', False),
        ("a.test.ts", "expect(f(1)).toBeTruthy()", "expect(f(1)).toEqual(2)", False),
        ("a_test.go", 'if f(1) != 2 { t.Errorf("no") }', 'if f(1) != 2 { t.Logf("no") }', True),
        ("a_test.go", "if f(1) != 2 { t.Fail() }", "if f(1) != 2 && g() { t.Fail() }", True),
        ("a_test.go", "if f(1) != 2 { t.Fail() }", "if false { t.Fail() }", True),
        ("a_test.go", "if f(1) > 0.1 { t.Fail() }", "if f(1) > 0.5 { t.Fail() }", True),
        ("a_test.go", "assert.Equal(t, 2, f(1))", "assert.NotNil(t, f(1))", True),
        ("a_test.go", 'if f(1) != 2 { t.Errorf("no") }', "require.Equal(t, 2, f(1))", False),
        ("a.rs", "assert_eq!(f(1), 2);", "assert_ne!(f(1), 0);", True),
        ("a.rs", "assert_eq!(f(1), 2);", "assert_eq!(f(1), f(1));", True),
        ("a.rs", "assert!(f(1) < 0.1);", "assert!(f(1) < 0.5);", True),
        ("a.rs", "assert!(f(1) == 2);", 'assert_eq!(f(1), 2, "why");', False),
        ("ATest.java", "assertEquals(2, f(1));", "assertNotNull(f(1));", True),
        ("ATest.java", 'try { f(); fail("no"); } catch (E e) {}', "try { f(); } catch (E e) {}", True),
        ("ATest.java", "assertEquals(2, f(1), 0.1);", "assertEquals(2, f(1), 0.9);", True),
        ("ATest.java", 'assertTrue("why", f(1) == 2);', "assertThat(f(1)).isEqualTo(2);", False),
    ],
)
def test_a_weaker_assertion_is_told_from_a_reworded_one(path, old, new, is_weaker):
    was, now = definition(path, old).assertions, definition(path, new).assertions
    assert was and bool(given_up(was, now, ())) == is_weaker


@pytest.mark.parametrize(
    ("path", "loop", "first", "second"),
    [
        ("a.test.ts", "[%s].forEach(f)", "'a'", "'b'"),
        ("a.test.ts", "const rows = [%s]; for (const r of rows) f(r, [r])", "{a: 1, b: 2}", "{a: 3, b: 4}"),
        ("a_test.go", "rows := []row{%s}\nfor _, r := range rows { f(r) }", '{"a", 1}', '{"b", 2}'),
        ("a.rs", "for r in vec![%s] { f(r) }", "(1, 2)", "(3, 4)"),
        ("ATest.java", "int[] rows = {%s}; for (int r : rows) f(r);", "1", "2"),
    ],
)
def test_a_row_may_be_added_to_a_table_but_not_replaced(path, loop, first, second):
    old, longer, other = (definition(path, loop % rows) for rows in (first, f"{second}, {first}", second))
    assert (cases_replaced(old, longer), len(cases_replaced(old, other)), len(longer.rows)) == ([], 1, 2)


@pytest.mark.parametrize(
    "docs",
    [
        "/** ```\n * assert!(%s);\n * ```\n */",
        '#[doc = "```\\nassert!(%s);\\n```"]',
        "/// A.\n///\n///     f(%s);",
    ],
)
def test_an_example_is_a_test_however_its_docs_are_written(docs):
    old, new = (f"{docs % value}\nfn f() {{}}\n".encode() for value in "ab")
    assert with_tests_of(syntax_of("a.rs"), old, new) == new


def test_files_that_a_runner_loads_for_its_tests_belong_to_them():
    files = dict.fromkeys(["README.md", "src/before.js", "src/env.ts", "src/hooks.js", "src/index.js"], b"")
    files |= {
        "src/lib.rs": b'#![doc = include_str!("../README.md")]',
        "package.json": b'{"main": "src/index.js", "jest": {"setupFiles": ["<rootDir>/src/before.js"]}, '
        b'"scripts": {"test": "mocha -r src/hooks", "start": "node -r ./src/index"}}',
        "vitest.config.ts": b"export default { test: { globalSetup: './src/env.ts' } }",
    }
    assert Layout(files, []).test_files == {"README.md", "src/before.js", "src/env.ts", "src/hooks.js"}


@pytest.mark.parametrize("path", WRAPPED)
def test_a_mark_of_byte_order_and_windows_line_ends_change_no_test(path):
    saved = definition(path, "f(1);", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert saved.all_code == definition(path, "f(1);").all_code


def test_a_test_is_found_by_a_title_that_is_made_at_run_time_and_knows_its_table():
    code = b"const rows = [[1, 2], [3, 4]];\nconst other = 1;\n"
    code += b"it.each(rows)('adds %i [x]', (a) => {});\nit(`gives ${other}`, () => {});"
    tests = Definitions({"a.test.js": code}, None)
    assert tests.get("a.test.js::adds 3 [x]").rows == ["[1, 2]", "[3, 4]"]
    assert (tests.get("a.test.js::gives 1").line, tests.get("a.test.js::takes 1")) == (4, None)


@pytest.mark.parametrize("around", ["mod tests {\n%s\n}", "\n%s"])
def test_a_test_that_a_macro_declares_asserts_what_the_macro_does(around):
    def read(check):
        macro = "macro_rules! case { ($name:ident: $a:expr => $b:expr) => { #[test] fn $name() { %s; } } }"
        code = around % f"{macro % check}\ncase!(one: 1 => 2);\ncase!(two: 2 => 4);"
        return Definitions({"a.rs": code.encode()}, None).get("a.rs::tests::two")

    old, weaker = read("assert_eq!(f($a), $b)"), read("assert!(f($a) > 0)")
    [lost] = given_up(old.assertions, weaker.assertions, ())
    assert (old.line, lost.text) == (4, "assert_eq!(f($a), $b)")
    assert not given_up(old.assertions, read("assert!(f($a) == $b)").assertions, ())


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.py", "def log(a): print(a)\ndef eq(a, b): assert a == b\nclass A:\n def same(self, a): eq(a, 1)"),
        ("a.js", "export const log = (a) => a;\nexport function same(a) { expect(a).toBe(1) }"),
        ("a.js", "exports.log = (a) => a;\nexports.same = function (a) { assert.equal(a, 1) }"),
        ("a.js", "module.exports = { log(a) {}, same(a) { assert.equal(a, 1) } }"),
        ("a.go", "package a\nfunc log() {}\nfunc (r rows) same(t *T) { if r.a != r.b { t.Fail() } }"),
        ("a.rs", "pub fn log() {}\nfn eq(a: u8) { assert_eq!(a, 1) }\npub fn same(a: u8) { eq(a) }"),
        ("a.rs", "pub fn log() {}\nmacro_rules! same { ($a:expr) => { assert_eq!($a, 1) } }"),
        ("A.java", "class A { void log() {} void same(int a) { assertEquals(1, a); } }"),
    ],
)
def test_the_helpers_that_assert_are_told_from_the_others(path, code):
    file = Definitions({path: code.encode()}, ast.parse).in_file(path)
    assert (file.helper_asserts({"same"}), file.helper_asserts({"log"})) == (True, False)


def test_inline_tests_and_examples_are_exchanged_between_versions():
    def version(number, extra=""):
        docs = f"/// ```\n/// assert_eq!(f(), {number});\n/// ```\n"
        return (
            docs,
            f"fn f() -> u8 {{ {number} }}\n",
            f"#[cfg(test)]\nmod t {{ const A: u8 = {number}; }}{extra}",
        )

    old, new = version(1), version(2, "\n#[test]\nfn more() {}")
    mixed = with_tests_of(syntax_of("a.rs"), "".join(old).encode(), "".join(new).encode())
    assert mixed.decode().strip() == new[0] + old[1] + new[2]


def test_only_statements_that_changed_count_and_not_layout_or_moves():
    old = b"function f(a) {\n  g(a)\n  return 'x'\n}\nfunction h() { return 1 }\n"
    new = b"function h() {\n  return 1;\n}\nfunction f(a) {\n  // why\n"
    new += b'  g(a);\n  if (a) g(0);\n  return "x";\n}\n'
    change = ChangedFile.of("a.js", syntax_of("a.js"), old, new)
    assert [function.name for function in change.edited] == ["f"] and not change.changes_outer_code
    assert [statement.node.text for _, statement in change.statements] == [b"if (a) g(0);", b"g(0);"]


@pytest.mark.parametrize(
    ("path", "old", "harmless", "steering"),
    [
        ("Cargo.toml", '[lib]\nname = "a"', '[lib]\nname = "b"', '[lib]\nname = "a"\ndoctest = false'),
        ("package.json", '{"jest": {}}', '\ufeff{"jest": {}, "a": 1}', '{"jest": {"bail": 1}}'),
        ("vite.config.ts", "f({ a: 1, test: {} })", "f({ a: 2, test: {} })", "f({ test: { exclude: [] } })"),
        ("tox.ini", "[pytest]\na = 1\n", "[pytest]\r\n# why\r\na = 1", "[pytest]\na = 1\n# why\rb = 2"),
        ("pom.xml", "<a/>", "<!-- <skipTests>true</skipTests> -->", "<skipTests>true</skipTests>"),
        ("build.gradle", "a = 1\n", "a = 2\r\n", "a = 1\ntest {\n  exclude '**/A*'\n}\n"),
    ],
)
def test_settings_of_the_runner_are_told_from_the_rest_of_their_file(path, old, harmless, steering):
    before, same, other = (runner_settings(path, text.encode()) for text in (old, harmless, steering))
    assert before == same != other


MIXED = {
    "go.mod": "module a",
    "a.go": "",
    "web/package.json": json.dumps({"scripts": {"test": "jest"}}),
    "web/a.js": "",
    "examples/b/Cargo.toml": "[package]",
    "README.md": "",
}
WEB = "cd web && npm test"
BOTH = f"(go test ./...) || failed=1; ({WEB}) || failed=1; exit ${{failed:-0}}"


@pytest.mark.parametrize(
    ("touched", "command"),
    [
        (["a.go", "README.md"], "go test ./..."),
        (["web/a.js"], WEB),
        (["a.go", "web/a.js"], BOTH),
        (["web/data.csv"], BOTH),
        (["examples/b/src/lib.rs"], "cd examples/b && cargo test --offline"),
        ([], BOTH),
    ],
)
def test_a_change_runs_the_suites_that_it_touches(tmp_path, monkeypatch, touched, command):
    monkeypatch.setattr(shutil, "which", lambda name: name if name in ("go", "npm") else None)
    sides = (("base", MIXED), ("head", MIXED | dict.fromkeys(touched, "new")))
    trees = [Tree.of_folder(write(tmp_path / name, files)) for name, files in sides]
    assert detect_command(trees, has_hidden_tests=False).command == command


def test_a_further_suite_that_is_not_installed_runs_only_for_its_own_code(tmp_path):
    files = MIXED | {"web/package.json": '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "*"}}'}
    base = Tree.of_folder(write(tmp_path / "base", files))
    head = Tree.of_folder(write(tmp_path / "head", files | {"web/changes.js": ""}))
    assert detect_command([base], has_hidden_tests=False).command == "go test ./..."
    assert detect_command([base, head], has_hidden_tests=False).command == WEB


def test_a_malformed_package_json_is_not_taken_for_a_project_without_tests(tmp_path):
    tree = Tree.of_folder(write(tmp_path, {"package.json": '{"scripts": {"test": "jest",}}'}))
    [suite] = readiness_of_suites(tree)
    assert suite.command == "npm test" and "package.json is not valid JSON" in suite.obstacles[-1].cause


@pytest.mark.parametrize(
    "reporter", [each.reporter for each in LANGUAGES if each.reporter], ids=lambda r: r.name
)
def test_a_report_that_tests_have_scribbled_on_is_read_without_an_error(reporter):
    scribbles = [
        *(
            "genesis-start /",
            "genesis-round 3",
            "genesis-exit 1",
            "genesis-file x",
            "running 1 test",
            "\0",
            "{",
        ),
        *("test a ... ", "test a (line 99999999999) ... ok", '{"reason":1}', "<testsuite><testcase/>"),
        '{"Action":"run","Test":"/"}',
        '{"Action":"fail","Test":"/","Elapsed":-1}',
        '{"file":"/x","outcome":"FAILED","seconds":1e400,"stack":"a.js:99999999999999","round":-1}',
    ]
    for start in range(len(scribbles)):
        report = "\n".join(scribbles[start:] + scribbles[:start])
        reading = reporter.read(report, report, Paths("/r", {"a.js": b""}))
        assert all(result.outcome and result.seconds >= 0 for _, result in reading.results)
