"""One small project for each runner. In each, `add` is wrong and untested, and `double` is tested."""

import json
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

JAVASCRIPT_TOOLS = Path(sys.prefix, "js/node_modules")
DEBIAN_JARS = Path("/usr/share/maven-repo")


@dataclass(frozen=True)
class Sample:
    files: dict
    source: str
    tests: str
    end: str
    """New tests go before the last of these in the tests' file."""
    test: str
    """With NAME, CALL and WANTED to fill in."""
    skipped: str
    id: str
    needs: tuple = ()

    def case(self, name, call, wanted):
        return self.test.replace("NAME", name).replace("CALL", call).replace("WANTED", str(wanted))

    def id_of(self, name):
        return self.id.replace("NAME", name)

    def with_tests(self, *texts, files=None):
        files = self.files | (files or {})
        before, end, after = files[self.tests].rpartition(self.end)
        return files | {self.tests: before + "".join(texts) + end + after}

    def edited(self, old, new, files=None, path=None):
        files, path = files or self.files, path or self.source
        assert old in files[path]
        return files | {path: files[path].replace(old, new)}

    @property
    def fixed(self):
        """With the fix, and a test of it."""
        return self.with_tests(self.case("Adds", "add(2, 3)", 5), files=self.edited("a - b", "a + b"))

    @property
    def is_installed(self):
        return all(need.exists() if isinstance(need, Path) else shutil.which(need) for need in self.needs)


def _javascript(script, imports, assertion, *needs, module=True, **manifest):
    functions = "function add(a, b) {\n  return a - b;\n}\n\nfunction double(a) {\n  return a * 2;\n}\n"
    exports = "export { add, double };\n" if module else "module.exports = { add, double };\n"
    ours = (
        "import { add, double } from '../calc.js';"
        if module
        else "const { add, double } = require('../calc');"
    )
    test = f"it('NAME', () => {{\n  {assertion};\n}});\n"
    manifest = {
        "name": "calc",
        "type": "module" if module else "commonjs",
        "scripts": {"test": script},
        **manifest,
    }
    sample = Sample(
        {"package.json": json.dumps(manifest), "calc.js": functions + exports},
        "calc.js",
        "test/calc.test.js",
        "// end",
        test,
        "it.skip('Waits', () => {});\n",
        "test/calc.test.js::NAME",
        ("node", *needs),
    )
    tests = f"{imports}\n{ours}\n{sample.case('Doubles', 'double(4)', 8)}// end\n"
    return replace(sample, files=sample.files | {sample.tests: tests})


NODE = _javascript(
    "node --test",
    "import assert from 'node:assert';\nimport { describe, it } from 'node:test';",
    "assert.strictEqual(CALL, WANTED)",
)
VITEST = _javascript(
    "vitest", "import { expect, it } from 'vitest';", "expect(CALL).toBe(WANTED)", JAVASCRIPT_TOOLS
)
# With a config file, vitest writes into node_modules.
VITEST = replace(VITEST, files=VITEST.files | {"vitest.config.js": "export default { test: {} };\n"})
JEST = _javascript(
    "NODE_OPTIONS=--no-warnings jest", "", "expect(CALL).toBe(WANTED)", JAVASCRIPT_TOOLS, module=False
)
MOCHA = _javascript(
    "mocha --bail",
    "const assert = require('assert');",
    "assert.strictEqual(CALL, WANTED)",
    JAVASCRIPT_TOOLS,
    module=False,
)
AVA = _javascript("ava --fail-fast", "import it from 'ava';", "t.is(CALL, WANTED)", JAVASCRIPT_TOOLS)
AVA = replace(
    AVA,
    files=AVA.edited(
        "it from",
        "test from",
        AVA.edited("it('Doubles', ()", "test('Doubles', (t)", path=AVA.tests),
        AVA.tests,
    ),
    test=AVA.test.replace("it('NAME', ()", "test('NAME', (t)"),
    skipped="test.skip('Waits', () => {});\n",
    needs=(*AVA.needs, JAVASCRIPT_TOOLS / "ava"),
)

GO = Sample(
    {
        "go.mod": "module example.com/calc\n\ngo 1.21\n",
        "calc.go": "package calc\n\nfunc add(a, b int) int {\n\treturn a - b\n}\n\n"
        "func double(a int) int {\n\treturn a * 2\n}\n",
        "calc_test.go": 'package calc\n\nimport "testing"\n\n'
        "func TestDoubles(t *testing.T) {\n\tif got := double(4); got != 8 {\n"
        '\t\tt.Errorf("got %d", got)\n\t}\n}\n// end\n',
    },
    "calc.go",
    "calc_test.go",
    "// end",
    'func TestNAME(t *testing.T) {\n\tif got := CALL; got != WANTED {\n\t\tt.Errorf("got %d", got)\n\t}\n}\n',
    "func TestWaits(t *testing.T) { t.Skip() }\n",
    "calc_test.go::TestNAME",
    ("go",),
)

RUST = Sample(
    {
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": "#![deny(warnings)]\n#![allow(non_snake_case)]\n\n"
        "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n\n"
        "pub fn double(a: i32) -> i32 {\n    a * 2\n}\n\n"
        "#[cfg(test)]\nmod tests {\n    use super::*;\n\n"
        "    #[test]\n    fn Doubles() {\n        assert_eq!(double(4), 8);\n    }\n}\n",
    },
    "src/lib.rs",
    "src/lib.rs",
    "}",
    "    #[test]\n    fn NAME() {\n        assert_eq!(CALL, WANTED);\n    }\n",
    "    #[test]\n    #[ignore]\n    fn Waits() {}\n",
    "src/lib.rs::tests::NAME",
    ("cargo",),
)

_PLUGINS = "".join(
    f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
    for name in ("resources", "compiler", "surefire")
    for folder in [DEBIAN_JARS / f"org/apache/maven/plugins/maven-{name}-plugin"]
    for version in sorted(
        (each.name for each in folder.glob("*") if not any(map(Path.is_symlink, each.glob("*.pom")))), key=len
    )[-1:]
)
_JAVA_TEST = "    @Test\n    public void NAME() {\n        assertEquals(WANTED, CALL);\n    }\n"
MAVEN = Sample(
    {
        "pom.xml": "<project><modelVersion>4.0.0</modelVersion>"
        "<groupId>example</groupId><artifactId>calc</artifactId><version>1</version>"
        "<properties><maven.compiler.source>11</maven.compiler.source>"
        "<maven.compiler.target>11</maven.compiler.target></properties>"
        "<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId>"
        f"<version>4.x</version></dependency></dependencies><build><plugins>{_PLUGINS}</plugins></build></project>",
        ".mvn/maven.config": f"-Dmaven.repo.local={DEBIAN_JARS}\n",
        "src/main/java/example/Calc.java": "package example;\n\nclass Calc {\n"
        "    static int add(int a, int b) {\n        return a - b;\n    }\n\n"
        "    static int twice(int a) {\n        return a * 2;\n    }\n}\n",
        "src/test/java/example/CalcTest.java": "package example;\n\nimport org.junit.*;\n"
        "import static example.Calc.*;\nimport static org.junit.Assert.*;\n\npublic class CalcTest {\n"
        "    @Test\n    public void Doubles() {\n        assertEquals(8, twice(4));\n    }\n}\n",
    },
    "src/main/java/example/Calc.java",
    "src/test/java/example/CalcTest.java",
    "}",
    _JAVA_TEST,
    "    @Test @Ignore\n    public void Waits() {}\n",
    "src/test/java/example/CalcTest.java::NAME",
    ("mvn", "javac", DEBIAN_JARS / "org/apache/maven/plugins/maven-surefire-plugin"),
)
GRADLE = replace(
    MAVEN,
    files={path: text for path, text in MAVEN.files.items() if path.endswith(".java")}
    | {
        "build.gradle": "apply plugin: 'java'\ndependencies {\n"
        "    testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')\n}\n"
    },
    needs=("gradle", "javac", Path("/usr/share/java/junit4.jar")),
)

SAMPLES = {
    "node": NODE,
    "vitest": VITEST,
    "jest": JEST,
    "mocha": MOCHA,
    "ava": AVA,
    "go": GO,
    "cargo": RUST,
    "maven": MAVEN,
    "gradle": GRADLE,
}
