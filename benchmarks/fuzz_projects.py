"""Fuzz targets for a project's own files, and for what its runners report. `fuzz_seeds` has their seeds."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress

from benchmarks.fuzz_targets import FOLDER, TREE
from benchmarks.harness import write_files
from genesis_cluster.base.secrets.known_secrets import KnownSecrets, assignments
from genesis_cluster.core.evaluation.dependencies import unmet_requirements
from genesis_cluster.core.evaluation.layout import Layout
from genesis_cluster.core.evaluation.left_out.configuration import Configuration
from genesis_cluster.core.evaluation.manifests.files import why_unreadable
from genesis_cluster.core.languages.file_change import ChangedFile
from genesis_cluster.core.languages.inline_tests import inline_code, with_tests_of
from genesis_cluster.core.languages.marks import with_marks
from genesis_cluster.core.languages.mutants import mutants_of
from genesis_cluster.core.languages.python.launchers import find_launches
from genesis_cluster.core.languages.registry import (
    LANGUAGES,
    expanded,
    language_of,
    runner_settings,
    syntax_of,
)
from genesis_cluster.core.languages.reports import Paths, Selection
from genesis_cluster.core.models.gguf_files import read_header
from genesis_cluster.core.workspace.diffs.series import read_steps
from genesis_cluster.core.workspace.diffs.text import plain_text
from genesis_cluster.core.workspace.project_settings import read_settings
from genesis_cluster.core.workspace.python_layout import read_layout
from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.core.workspace.virtualenvs import declared_conda_environment, poetry_virtualenv
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.frontends.gateway import conversation
from genesis_cluster.frontends.gateway.responses_translation import from_responses
from genesis_cluster.frontends.mcp.arguments import conformed
from genesis_cluster.frontends.setup.events import read_event
from genesis_cluster.frontends.setup.table import EDITORS
from genesis_cluster.v1.workspace_pb2 import File, FileState, Snapshot

ROOT = "/repo"
REPORTED = {
    "go.mod": b"module example.com/a\n",
    "a_test.go": b"package a\nfunc TestA(t *testing.T) {}\n",
    **dict.fromkeys(("a.go", "src/lib.rs", "src/m.rs", "a.test.js", "src/test/java/a/ATest.java"), b""),
}
INSTALLED = {"python": "3.11.4", "packaging": "24.1", "npm:jest": "29.1.0"}
ENVIRONMENTS = write_files(FOLDER / "environments", {"pyproject.toml": ""})


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _named(data: bytes) -> tuple[str, bytes]:
    """The first line of the input names the file."""
    name, _, content = data.partition(b"\n")
    return "".join(filter(str.isprintable, _text(name)[:100])).strip("/") or "file", content


def _tree(files: Mapping[str, bytes]) -> Tree:
    listed = [File(path=path, digest=digest(content)) for path, content in files.items()]
    return Tree(
        ENVIRONMENTS, Snapshot(files=listed), {digest(content): content for content in files.values()}
    )


def _read_report(name: str, data: bytes) -> object:
    """The ids that it gives must do as orders for the next run."""
    reporter = next(each.reporter for each in LANGUAGES if each.reporter and each.reporter.name == name)
    reading = reporter.read(_text(data), _text(data), Paths(ROOT, REPORTED))
    ids = [result.id for _, result in (*reading.results, *reading.running)]
    assert all(result.outcome and result.seconds >= 0 for _, result in reading.results)
    reporter.orders(Selection(ids, ids), ROOT)
    return reading


def go_events(data: bytes) -> object:
    return _read_report("go", data)


def cargo_output(data: bytes) -> object:
    return _read_report("rust", data)


def javascript_events(data: bytes) -> object:
    return _read_report("javascript", data)


def surefire_reports(data: bytes) -> object:
    return _read_report("java", data)


def _read_source(path: str, data: bytes) -> object:
    """As tests, and as changed source. Coverage is taken by marks in the source, which may move no line."""
    language, syntax = language_of(path), syntax_of(path)
    assert language and syntax
    tests = language.read_tests(path, data)
    found = [(t.name, t.line, t.all_code, t.assertions, t.rows, t.cases) for t in tests.definitions()]
    named = [bool(tests.find(name)) for name, *_ in found]
    half = data[: len(data) // 2]
    with_tests_of(syntax, half, data)
    change = ChangedFile.of(path, syntax, half, data)
    _ = change.changes_outer_code, change.statements
    statements = [(change.new, each) for function in change.new.functions for each in function.statements]
    for state in with_marks(statements, "/marks"):
        added = "".join(text for _, text in syntax.preamble(change.new.root, path, "/marks"))
        assert state.content.count(b"\n") == data.count(b"\n") + added.count("\n")
    lines = {statement.line for _, statement in statements}
    mutants = [mutant.shown for function in change.new.functions for mutant in mutants_of(function, lines)]
    return found, named, inline_code(syntax, data), lines, mutants


def javascript_source(data: bytes) -> object:
    return _read_source("a.test.js", data)


def typescript_source(data: bytes) -> object:
    return _read_source("a.test.tsx", data)


def go_source(data: bytes) -> object:
    return _read_source("a_test.go", data)


def rust_source(data: bytes) -> object:
    return _read_source("src/lib.rs", data)


def java_source(data: bytes) -> object:
    return _read_source("ATest.java", data)


def patch_series(data: bytes) -> object:
    """Without git, and so far more inputs than `unified_diff` gets."""
    return [[diff.text() for diff in step] for step in read_steps(plain_text(data), TREE.modes)]


def project_settings(data: bytes) -> object:
    name = "pyproject.toml" if b"[tool" in data else "genesis.toml"
    return read_settings(
        lambda path: FileState(path=path, content=data * (path == name), absent=path != name)
    )


def dependency_files(data: bytes) -> object:
    path, content = _named(data)
    before = content.replace(b"9999", b"24.1").replace(b"99.0.0", b"29.1.0")
    return why_unreadable(path, content), unmet_requirements(
        {path: before}, {path: content}, lambda: INSTALLED
    )


def build_files(data: bytes) -> object:
    """As each language but Python reads them, whose detection starts an interpreter."""
    path, content = _named(data)
    files = {"a.test.js": b"", "setup.js": b"", "a_test.go": b"", "src/lib.rs": b"", path: content}
    tree, found = _tree(files), list[object]()
    for language in (each for each in LANGUAGES if each.reporter):
        for test in language.test_commands(tree):
            found += [test, list(language.obstacles(tree, test)), expanded(test.command, files)]
            found.append(bool(language.prebuild(tree, test.command, {})))
    return found, runner_settings(path, content), Layout(files, []).test_files


def pytest_settings(data: bytes) -> object:
    path, content = _named(data)
    tests = dict.fromkeys(("tests/test_a.py", "tests/slow/test_b.py", "tests/check_c.py"), b"def test_a(): 1")
    configuration = Configuration(tests | {path: content}, ["tests/test_a.py"], "", uses_pytest=True)
    in_suite = [(configuration.has_file(test), configuration.has_test(f"{test}::test_a")) for test in tests]
    return in_suite, runner_settings(path, content)


def python_environments(data: bytes) -> object:
    for name in ("environment.yml", "poetry.toml", "pyvenv.cfg"):
        (ENVIRONMENTS / name).write_bytes(data)
    layout = read_layout(ENVIRONMENTS / "bin/python")
    return layout, declared_conda_environment(ENVIRONMENTS), poetry_virtualenv(ENVIRONMENTS)


def launchers(data: bytes) -> None:
    """No argument or setting can hold a zero byte."""
    with suppress(EnvironmentFault):
        list(find_launches(os.fsdecode(data.replace(b"\0", b"")), TREE.path))


def secret_files(data: bytes) -> object:
    values = list(assignments(text := _text(data)))
    KnownSecrets(values).redact(text)
    return values


def stop_event(data: bytes) -> object:
    events = [read_event(editor, data) for editor in EDITORS.values() if editor.hooks]
    return [(each.is_named("Stop"), each.text(each.hooks.session_field), each.folders()) for each in events]


def mcp_arguments(data: bytes) -> None:
    words = {"anyOf": [{"type": "array", "items": {"type": "string", "enum": ["fact"]}}, {"type": "null"}]}
    schema = {"properties": {"tags": words, "kinds": words, "since": {"type": "string"}, "limit": {}}}
    try:
        arguments = json.loads(data)
    except (ValueError, RecursionError):
        return
    conformed(arguments if isinstance(arguments, dict) else {"tags": arguments}, schema)


def responses_request(data: bytes) -> None:
    conversation.encode(from_responses(conversation.parse(data, "responses"), "upstream"))


def gguf_header(data: bytes) -> None:
    (file := FOLDER / "model.gguf").write_bytes(data)
    read_header(file)
