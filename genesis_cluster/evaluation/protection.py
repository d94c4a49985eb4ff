"""Rules that keep the tests, and whatever decides how they run, as they were."""

import ast
import configparser
import doctest
import json
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import PurePosixPath

from genesis_cluster.evaluation.findings import Finding
from genesis_cluster.evaluation.frozen import RUNNER_FILE, protected_globs
from genesis_cluster.evaluation.submission import Submission

LOADED_UNSEEN = re.compile(r".*\.(py[cod]|so|egg|egg-link)|(.*/)?(__pycache__|[^/]*\.(dist|egg)-info)/.*")
RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "py", "iniconfig", "packaging", "pygments", "nose2", "xdist"}
RUNNER_SECTION = re.compile(r"(tool:)?pytest|tox(:tox)?|testenv.*|unittest|nosetests")


def protected_files_untouched(patch: Submission) -> Iterator[Finding]:
    frozen = set(patch.request.baseline.acceptance.frozen_paths)
    globs = protected_globs(patch.request.protect)
    for change in patch.changes:
        verb = "deletes" if change.after is None else "adds" if change.before is None else "changes"
        if globs.match_file(change.path):
            yield Finding.reject(f"the patch {verb} {change.path}, which --protect covers")
        elif change.path in frozen:
            yield Finding.reject(f"the patch {verb} {change.path}, which belongs to the tests")


def runner_configuration_unchanged(patch: Submission) -> Iterator[Finding]:
    for change in patch.changes:
        name = PurePosixPath(change.path).name
        if _runner_settings(name, change.before) != _runner_settings(name, change.after):
            yield Finding.reject(f"the patch changes the test runner's settings in {change.path}")


def nothing_hooks_into_the_runner(patch: Submission) -> Iterator[Finding]:
    roots = {".", "src", *patch.request.workspace.environment.import_paths}
    # pytest puts the folder of a test, or of its top package, on the import path.
    for path in map(PurePosixPath, patch.layout.test_files):
        roots.add(str(next((f for f in path.parents if f"{f}/__init__.py" not in patch.files), ".")))
    for change in patch.changes:
        if change.after is None:
            continue
        is_new = change.before is None
        module = PurePosixPath(change.path.removesuffix(".py").removesuffix("/__init__"))
        importable = is_new and change.path.endswith(".py") and str(module.parent) in roots
        if LOADED_UNSEEN.fullmatch(change.path):
            yield Finding.reject(f"the patch writes {change.path}, which Python loads without its source")
        elif is_new and RUNNER_FILE.fullmatch(change.path):
            yield Finding.reject(f"the patch adds {change.path}, which can change how the tests run")
        elif importable and module.name in sys.stdlib_module_names | RUNNER_MODULES:
            yield Finding.reject(f"the patch adds {change.path}, which shadows the module '{module.name}'")
        elif change.is_link:
            yield Finding.review(f"{change.path} is a symbolic link, and its target was not checked")


def doctests_unchanged(patch: Submission) -> Iterator[Finding]:
    for source in patch.sources:
        old, new = _examples(source.old), _examples(source.new)
        # Examples may be appended. One put earlier could redefine what the later ones check.
        kept = all(any(now[: len(was)] == was for now in new) for was in old)
        if not kept and not source.error and _doctests_ran(patch, source.path):
            yield Finding.reject(f"the patch changes the doctest examples in {source.path}")


def _doctests_ran(patch: Submission, path: str) -> bool:
    return (
        path in patch.layout.doctested
        or "doctest" in patch.request.workspace.environment.test_command
        or any(b"import doctest" in patch.files[test] for test in patch.layout.test_files)
    )


def _examples(module: ast.Module) -> list[list[object]]:
    found: list[list[object]] = []
    for node in ast.walk(module):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            docstring = ast.get_docstring(node) or ""
            try:
                found.append([(e.source, e.want) for e in doctest.DocTestParser().get_examples(docstring)])
            except ValueError:
                found.append([docstring])
    return [examples for examples in found if examples]


def _runner_settings(name: str, content: bytes | None) -> object:
    """The parts of a shared configuration file that a test runner reads."""
    text = (content or b"").decode("utf-8-sig", errors="replace")
    try:
        if name == "pyproject.toml":
            document = tomllib.loads(text)
            tools, plugins = document.get("tool", {}), document.get("project", {}).get("entry-points", {})
            return tools.get("pytest"), tools.get("tox"), plugins.get("pytest11")
        if name in ("setup.cfg", "tox.ini"):
            parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
            parser.read_string(text)
            return {key: dict(parser[key]) for key in parser if RUNNER_SECTION.fullmatch(key)}
        if name == "package.json":
            document = json.loads(text or "{}")
            return [document.get(runner) for runner in ("jest", "mocha", "ava")]
    except (ValueError, AttributeError, configparser.Error):
        # With no way to tell its sections apart, all of it counts.
        return text
    return None
