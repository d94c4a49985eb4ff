"""Well-formed inputs for the targets in `fuzz_projects`."""

import json
import struct
from collections.abc import Callable, Sequence

from benchmarks import fuzz_projects as targets

TOKENS = [
    *(b"genesis-start /repo\n", b"genesis-round 1\n", b"genesis-exit 1\n", b"genesis-file ", b"\xc2\x85"),
    *(b"else ", b"if (", b"try {", b"=>", b"&&", b"assert!(", b"#[test]", b"vec![", b"();", b"n" * 300),
]

JAVASCRIPT = """import { f } from './f';
const rows = [[1, 2], [3, 4]];
function g(a) {
  if (a > 1) f(a); else return a + 1;
  switch (a) { case 1: a += 2; }
  return [a].map((b) => b * 2);
}
describe('g', () => {
  it.each(rows)('adds %i', async (a, b) => {
    expect(g(a)).toBeCloseTo(b, 2);
    try { g(); fail('no'); } catch (e) { a && assert.ok(e.code < 3); }
  });
  test(`is ${rows}`, () => { if (g(1) !== 2) throw new Error('no'); });
});
if (import.meta.vitest) { it('a', () => g(1).should.equal(2)); }
"""
GO = """package a

import "testing"

func (b *Box) Size(n int) int {
	if n > 1 && b != nil {
		n += 2
	} else if n == 0 {
		return 1
	}
	return n * 2
}

func TestSize(t *testing.T) {
	rows := []row{{"a", 1}, {"b", 2}}
	for _, r := range rows {
		if got := size(r); got > 0.1 {
			t.Errorf("got %d", got)
		}
		require.Equal(t, 2, size(r))
	}
}
"""
RUST = """//! A crate.

/// ```
/// assert_eq!(a::f(1), 2);
/// ```
pub fn f(a: u8) -> u8 {
    if a > 1 { g(a); } else { return 0; }
    match a { 0 => 1, _ => a + 1 }
}

#[cfg(test)]
mod tests {
    #[test]
    #[should_panic(expected = "no")]
    fn adds() {
        for r in vec![(1, 2), (3, 4)] { assert_eq!(f(r.0), r.1, "why"); }
        assert!(f(1) < 3);
        g().unwrap();
    }
}
"""
JAVA = """package a;
import org.junit.*;
class ATest {
    int f(int a) {
        if (a > 1) a++; else return 0;
        for (int b : new int[] {1, 2}) g(b);
        return a + 1;
    }
    @Before void prepare() {}
    @Nested class Inner {
        @ParameterizedTest @ValueSource(ints = {1, 2})
        void adds(int a) {
            assertThat(f(a)).isEqualTo(2);
            assert a > 0;
            try { f(0); fail("no"); } catch (Exception e) { assertEquals(2, f(1), 0.1); }
        }
    }
}
"""
CARGO = """genesis-start /repo
{"reason":"compiler-artifact","target":{"src_path":"/repo/src/lib.rs"},"executable":"/t/a-0123456789abcdef"}
genesis-round 0
     Running unittests src/lib.rs (/t/a-0123456789abcdef)

running 3 tests
test m::a ... ok
test b - should panic ... ignored, slow
test c ... FAILED

failures:

---- c stdout ----
thread 'c' panicked at src/lib.rs:4:5:
boom

failures:
    c

test result: FAILED. 1 passed; 1 failed
   Doc-tests a

running 1 test
test src/lib.rs - f (line 3) ... ok

test result: ok. 1 passed
genesis-exit 101
"""
SUREFIRE = """[INFO] Scanning for projects...
[ERROR] /repo/src/test/java/a/ATest.java:[3,4] cannot find symbol
genesis-round 0
genesis-file ./target/surefire-reports/TEST-a.ATest.xml
<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="a.ATest">
<testcase classname="a.ATest$Inner" name="adds()" time="0.1"><failure message="m">java.lang.AssertionError: no
	at a.ATest.adds(ATest.java:4)</failure></testcase>
<testcase classname="a.ATest" name="waits"><skipped message="later"/></testcase>
</testsuite>
genesis-exit 1
"""
_DIFF = "diff --git a/cli.py b/cli.py\nindex 1111111..2222222 100644\n--- a/cli.py\n+++ b/cli.py\n"
_HUNK = "@@ -1 +1 @@\n-import shapes\n+import os\n"
_MAIL = "From 1234567 Mon Sep 17 00:00:00 2001\nFrom: A <a@b.c>\nSubject: [PATCH %d/2] Do it\n%s\nWhy.\n---\n"
_MOVE = "diff --git a/cli.py b/a b.py\nsimilarity index 100%\nrename from cli.py\nrename to a b.py\n"
_SETTINGS = 'test = "pytest -q"\nprotect = ["a", "b"]\nservices = ["redis-server"]\nallow = "a, b"\n'
_PYTEST = "testpaths = tests\npython_files = test_*.py check_*.py\naddopts = --ignore=tests/slow -k 'not a'\n"


def _lines(*items: object) -> str:
    return "".join(f"{item if isinstance(item, str) else json.dumps(item)}\n" for item in items)


def _go(action: str, test: str = "", output: str = "") -> dict[str, object]:
    return {"Action": action, "Package": "example.com/a", "Test": test, "Output": output, "Elapsed": 0.1}


def _gguf() -> bytes:
    def text(value: bytes) -> bytes:
        return struct.pack("<Q", len(value)) + value

    pairs = text(b"a") + struct.pack("<II", 4, 7) + text(b"b") + struct.pack("<IIQ", 9, 8, 1) + text(b"c")
    return b"GGUF" + struct.pack("<IQQ", 3, 0, 2) + pairs


def seeds() -> dict[Callable[[bytes], object], Sequence[object]]:
    span = {"file_name": "src/lib.rs", "line_start": 2}
    error = {"level": "error", "rendered": "no", "spans": [span | {"expansion": {"span": span}}]}
    event = {"round": 0, "file": "/repo/a.test.js", "names": ["a", "b"]}
    failure = {"outcome": "FAILED", "seconds": 1, "message": "m", "stack": "at f (/repo/a.test.js:3:1)"}
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
    return {
        targets.go_events: [
            _lines(
                "genesis-start /repo",
                _go("output", output="genesis-round 0\n"),
                *(_go("run", "TestA"), _go("run", "TestA/b"), _go("output", "TestA/b", "a_test.go:2: no\n")),
                *(_go("fail", "TestA/b"), _go("output", "TestA", "--- FAIL: TestA (0.10s)\n")),
                *(_go("run", "TestB"), _go("output", "TestB", "panic: no\n\t/repo/a.go:3 +0x1\n")),
                _go("output", output="genesis-exit 2\n"),
            ),
            _lines("genesis-start /repo", "./a.go:3:1: undefined: b", "FAIL\texample.com/a [build failed]"),
            _go("run", "TestA"),
        ],
        targets.cargo_output: [
            CARGO,
            _lines("genesis-start /repo", {"reason": "compiler-message", "message": error}, "genesis-exit 1"),
            {"reason": "compiler-message", "message": error},
        ],
        targets.javascript_events: [
            _lines({"runner": "started"}, event | {"running": True}, event | failure, {"runner": "ended"}),
            event | failure | {"outcome": "NOT_COLLECTED", "message": "Cannot find module 'b'", "repeat": 2},
        ],
        targets.surefire_reports: [SUREFIRE],
        targets.javascript_source: [JAVASCRIPT],
        targets.typescript_source: [JAVASCRIPT + "const h = <T,>(a: T): boolean => <b c={a as T} /> == 1;\n"],
        targets.go_source: [GO],
        targets.rust_source: [RUST],
        targets.java_source: [JAVA],
        targets.patch_series: [
            f"{_MAIL % (1, '')} cli.py | 2 +-\n 1 file changed\n\n{_DIFF}{_HUNK}-- \n2.39\n\n"
            f"{_MAIL % (2, 'Content-Transfer-Encoding: quoted-printable' + chr(10))}{_MOVE}",
            f"commit 1234567\n\n    Why.\n\n{_DIFF}{_HUNK}\ncommit 7654321\n\n{_MOVE}",
            "\x1b[1m--- cli.py\x1b[m\n\x1b[1m+++ cli.py\x1b[m\n\x1b[36m@@ -1 +1 @@\x1b[m\n"
            "\x1b[31m-import shapes\x1b[m\n\x1b[32m+\x1b[m\x1b[32mimport os\x1b[m\n",
        ],
        targets.project_settings: [_SETTINGS, f"[tool.genesis]\n{_SETTINGS}"],
        targets.dependency_files: [
            "requirements.txt\nsix\npackaging[a]==9999 ; python_version > '3' \\\n  --hash=sha256:0  # why\n",
            "pyproject.toml\n[project]\nrequires-python = '>=3.9'\ndependencies = ['packaging==9999']\n",
            "pyproject.toml\n[tool.poetry.dependencies]\npackaging = {version = '^9999', python = '>3'}\n",
            "Pipfile\n[requires]\npython_version = '3.11'\n[packages]\npackaging = '==9999'\n",
            "setup.cfg\n[options]\ninstall_requires =\n    packaging==9999\n",
            "setup.py\nA = ['packaging==9999']\nsetup(install_requires=A + [], extras_require={'a:b': A})\n",
            'package.json\n{\n  "dependencies": {\n    "jest": "^99.0.0 || 1.x - 2"\n  }\n}\n',
            "environment.yml\ndependencies:\n  - a::python=3.11=b\n  - pip:\n      - packaging==9999\n",
            'Pipfile.lock\n{"default": {"packaging": {"version": "==9999"}}}\n',
            'uv.lock\n[[package]]\nname = "packaging"\nversion = "9999"\n',
            'package-lock.json\n{"packages": {\n"node_modules/jest": {\n"version": "99.0.0"\n}\n}}\n',
        ],
        targets.build_files: [
            'package.json\n{\n"scripts": {"test": "npm run a", "a": "jest -r setup"},\n'
            '"devDependencies": {"jest": "*"},\n"jest": {"setupFiles": ["<rootDir>/setup.js"]}\n}\n',
            "go.mod\nmodule example.com/a\n\nrequire (\n\tb.c/D v1.0.0\n\te v1.0.0 // indirect\n)\n"
            "require f v1.0.0\nreplace f => ../f\n",
            'Cargo.toml\n[workspace]\n[package]\nname = "a"\n[lib]\ndoctest = false\n'
            '[dependencies]\nb = {version = "1", package = "c"}\n',
            "pom.xml\n<project>\n<properties>\n<skipTests>true</skipTests>\n</properties>\n"
            "<plugin>\n<artifactId>maven-surefire-plugin</artifactId>\n</plugin>\n</project>\n",
            "build.gradle\ntest {\n  exclude '**/A*'\n}\n",
            "vite.config.ts\nexport default {\n  test: { setupFiles: './setup.js' },\n}\n",
        ],
        targets.pytest_settings: [
            f"tox.ini\n[pytest]\n{_PYTEST}",
            f"setup.cfg\n[tool:pytest]\n{_PYTEST}",
            "pyproject.toml\n[tool.pytest.ini_options]\ntestpaths = ['tests']\nnorecursedirs = 'slow'\n",
            "tests/conftest.py\ncollect_ignore = ['slow']\nTEST_RUNNER = 'a'\n",
        ],
        targets.python_environments: [
            "name: a\ndependencies:\n  - python=3.11\n",
            'cache-dir = "~/a"\n[virtualenvs]\npath = "{cache-dir}/b"\n',
            "home = /usr/bin\nversion = 3.11.2\ninclude-system-site-packages = true\n",
        ],
        targets.launchers: [
            "cd a && A=1 uv run --project b tox -e py311,lint -- -x",
            "conda run -p ~/a -n b pytest; poetry -C a run pytest",
        ],
        targets.secret_files: [
            "# why\nexport API_KEY='a1b2c3d4e5f6'\nURL=https://u:pw1234@h # it\nmachine a password b12345\n",
            {"key": ["a1b2c3d4e5f6", 123456]},
        ],
        targets.stop_event: [
            {"hook_event_name": "Stop", "session_id": "s", "cwd": "/", "workspace_roots": ["/"]}
        ],
        targets.mcp_arguments: [{"tags": "a, b", "kinds": '["Facts", null]', "since": [1], "limit": None}],
        targets.responses_request: [
            {
                "instructions": "s",
                "tools": [
                    {"type": "function", "name": "f", "parameters": {}},
                    {"type": "custom", "name": "g"},
                ],
                "tool_choice": {"type": "function", "name": "f"},
                "text": {"format": {"type": "json_schema", "name": "a", "schema": {}}},
                "input": [
                    {"role": "user", "content": [{"type": "input_text", "text": "hi"}]},
                    {"type": "reasoning", "encrypted_content": "genesis:WyJ1cHN0cmVhbSIsIHt9XQ=="},
                    call,
                    {"type": "function_call_output", "call_id": "c", "output": "ok"},
                ],
            }
        ],
        targets.gguf_header: [_gguf()],
    }
