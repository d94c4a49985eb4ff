"""JavaScript and TypeScript behind the port."""

import json
import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from genesis_cluster.core.languages.declared_tests import SyntaxTests
from genesis_cluster.core.languages.javascript.obstacles import obstacles
from genesis_cluster.core.languages.javascript.reporter import JavaScriptReporter
from genesis_cluster.core.languages.javascript.syntax import JAVASCRIPT, TSX, TYPESCRIPT
from genesis_cluster.core.languages.port import (
    Files,
    Language,
    Obstacle,
    TestCommand,
    Toolchain,
    folders_with,
    is_inside,
)
from genesis_cluster.core.languages.syntax import Syntax, field_text, walk
from genesis_cluster.core.workspace.trees import Tree

_TEST_FILE = re.compile(r"([._-](test|spec)|(^|/)(test|__tests__)([-/].*)?)\.[cm]?[jt]sx?$")
_NODE_TEST_FILE = re.compile(r"([._-]test|(^|/)test([-/].*)?)\.[cm]?js$")
_RUNNERS = {"vitest": "vitest run", "jest": "jest", "mocha": "mocha", "ava": "ava"}
_RUNS_A_SCRIPT = re.compile(r"\b(?:npm|pnpm|yarn|run-[sp]|npm-run-all)\b([^&;|\n]*)")
_NAMES_FILES = re.compile(r"(.*/)?(package\.json|(jest|vitest|vite)[.-][\w.-]+|\.mocharc\.\w+|mocha\.opts)")
_LOADED = re.compile(
    r"(?:\b(?:setupFiles\w*|setupTestFrameworkScriptFile|global(?:Setup|Teardown)|testEnvironment|testRunner|preset"
    r"""|require|file)["']?\s*:|(?<!\S)(?:--config|--require|--import|--file|-[cr])\b=?)"""
    r"\s*(\[[^\]]*\]|(?:-\s+\S+\s*)+|[^\s,]+)"
)
_VITE_CONFIG = re.compile(r"(.*/)?vite\.config\.\w+")


class JavaScript(Language):
    name = "JavaScript"
    suffixes = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
    manifests = ("package.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "tsconfig.json")
    reporter = JavaScriptReporter()

    def test_commands(self, tree: Tree) -> list[TestCommand]:
        found: list[TestCommand] = []
        covered: list[str] = []
        for folder in folders_with(tree.files, "package.json"):
            if not any(is_inside(folder, each) for each in covered) and (command := _command(tree, folder)):
                found.append(TestCommand(command, folder))
                covered += [folder] if _is_workspace(tree.files, folder) else []
        is_alone = not any(path.endswith((".py", ".go", ".rs", ".java")) for path in tree.files)
        if not found and any(map(_NODE_TEST_FILE.search, tree.files)):
            uses_it = any(b"node:test" in tree.files[path] for path in filter(_TEST_FILE.search, tree.files))
            return [TestCommand("node --test")] if is_alone or uses_it else []
        return found

    def toolchain(self, tree: Tree) -> Toolchain:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        corepack = Path(os.environ.get("COREPACK_HOME") or cache / "node/corepack")
        variables = {"COREPACK_HOME": str(corepack)} if corepack.is_dir() else {}
        # pnpm's own installer puts a script on the PATH, and the program in a folder beside it.
        pnpm = [Path(home, ".tools") for home in filter(None, [os.environ.get("PNPM_HOME")])]
        return Toolchain(["node", "npm", "pnpm", "yarn"], [corepack, *pnpm], variables)

    def obstacles(self, tree: Tree, test: TestCommand) -> Iterator[Obstacle]:
        if error := _syntax_error(tree.files, test.folder):
            path = posixpath.join(test.folder, "package.json")
            yield Obstacle(f"{path} is not valid JSON: {error}", "Correct it.")
        manifest = _manifest(tree.files, test.folder)
        packages = [*_table(manifest.get("devDependencies")), *_table(manifest.get("dependencies"))]
        yield from obstacles(tree.path, test.folder, packages, _manager(tree.files, test.folder))

    def expanded(self, command: str, files: Files) -> str:
        scripts: dict[str, list[str]] = {}
        for folder in folders_with(files, "package.json") if _RUNS_A_SCRIPT.search(command) else ():
            for name, script in _table(_manifest(files, folder).get("scripts")).items():
                scripts.setdefault(name, []).append(str(script))
        texts = [command]
        # The loop also visits the texts that it appends.
        for text in texts:
            for word in " ".join(_RUNS_A_SCRIPT.findall(text)).split():
                for name in (f"pre{word}", "test" if word == "t" else word, f"post{word}"):
                    texts += scripts.pop(name, ())
        return "\n".join(texts[1:])

    def runner_settings(self, path: str, content: bytes) -> str | None:
        if posixpath.basename(path) == "package.json":
            manifest = _manifest({"package.json": content}, "")
            return json.dumps([manifest.get(runner) for runner in ("jest", "mocha", "ava")], sort_keys=True)
        if not _VITE_CONFIG.fullmatch(path):
            return None
        syntax = self.syntax(path)
        pairs = (node for node in walk(syntax.parse(content)) if node.type == "pair")
        return " ".join(syntax.tokens(*(pair for pair in pairs if field_text(pair, "key") == "test")))

    def has_inline_tests(self, path: str, content: bytes) -> bool:
        return b"import.meta.vitest" in content and not _TEST_FILE.search(path)

    def test_modules(self, files: Files) -> Iterator[str]:
        """Those that the runners' settings load before or around the tests."""
        for path in filter(_NAMES_FILES.fullmatch, files):
            text = files[path].decode(errors="replace")
            if path.endswith("package.json"):
                scripts = _table(_manifest(files, posixpath.dirname(path)).get("scripts"))
                running = (
                    str(script) for script in scripts.values() if self.reporter.starts.search(str(script))
                )
                text = " ".join([self.runner_settings(path, files[path]) or "", *running])
            folder = posixpath.dirname(path).removesuffix("test" * path.endswith(".opts"))
            for name in re.findall(r"[\w@./-]+", " ".join(_LOADED.findall(text)).replace("<rootDir>", ".")):
                stem = posixpath.normpath(posixpath.join(folder, name))
                yield from (
                    each for each in (stem, *(stem + suffix for suffix in self.suffixes)) if each in files
                )

    def read_tests(self, path: str, content: bytes) -> SyntaxTests:
        return SyntaxTests(path, self.syntax(path), content)

    def syntax(self, path: str) -> Syntax:
        return TSX if path.endswith(".tsx") else TYPESCRIPT if path.endswith("ts") else JAVASCRIPT


def _command(tree: Tree, folder: str) -> str:
    files, manager = tree.files, _manager(tree.files, folder)
    if script := _test_script(files, folder):
        # A package manager takes longer to start than these tests do.
        return (
            script
            if re.fullmatch(r"node --test( [^&|;]*)?", script) and not _has_hooks(files, folder)
            else (f"{manager} test")
        )
    if not folder and _syntax_error(files, folder) and b'"test"' in files["package.json"]:
        # The change may be what mends it. If not, the package manager names the fault.
        return f"{manager} test"
    members = (each for each in folders_with(files, "package.json") if is_inside(each, folder))
    if _is_workspace(files, folder) and any(_test_script(files, member) for member in members):
        if "workspaces" in _manifest(files, folder):
            return "npm test --workspaces --if-present"
        return "pnpm --recursive --no-bail --if-present test" if manager == "pnpm" else ""
    dependencies = _table(_manifest(files, folder).get("devDependencies"))
    has_tests = any(_TEST_FILE.search(path) for path in files if is_inside(path, folder))
    return next((f"npx {line}" for name, line in _RUNNERS.items() if name in dependencies and has_tests), "")


def _manager(files: Files, folder: str) -> str:
    """npm can run any package's scripts, so it stands in for a manager that is not installed."""
    around = [each for each in folders_with(files, "package.json") if is_inside(folder, each)]
    for name, markers in (("pnpm", ("pnpm-lock.yaml", "pnpm-workspace.yaml")), ("yarn", ("yarn.lock",))):
        paths: Iterator[str] = (posixpath.join(each, marker) for each in around for marker in markers)
        if any(path in files for path in paths) and shutil.which(name):
            return name
    return "npm"


def _test_script(files: Files, folder: str) -> str:
    script = str(_table(_manifest(files, folder).get("scripts")).get("test", ""))
    return "" if "no test specified" in script else script


def _has_hooks(files: Files, folder: str) -> bool:
    return not {"pretest", "posttest"}.isdisjoint(_table(_manifest(files, folder).get("scripts")))


def _is_workspace(files: Files, folder: str) -> bool:
    listed = files.get(posixpath.join(folder, "pnpm-workspace.yaml"), b"")
    return "workspaces" in _manifest(files, folder) or b"packages:" in listed


def _manifest(files: Files, folder: str) -> dict[str, Any]:
    """A package manager explains a file that it cannot read."""
    with suppress(KeyError, ValueError, RecursionError):
        return _table(json.loads(files[posixpath.join(folder, "package.json")]))
    return {}


def _syntax_error(files: Files, folder: str) -> str:
    try:
        json.loads(files.get(posixpath.join(folder, "package.json"), b"{}"))
    except (ValueError, RecursionError) as error:
        return str(error)
    return ""


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
