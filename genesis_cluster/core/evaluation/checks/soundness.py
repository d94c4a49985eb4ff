"""Rules that the patched files can be loaded, and do nothing dangerous that they did not do before."""

import ast
import json
import re
import sys
import tomllib
from collections.abc import Iterator, Set
from pathlib import PurePosixPath

from packaging.utils import canonicalize_name

from genesis_cluster.base.safety.scan import Source, is_readable, scan
from genesis_cluster.core.evaluation.findings import CannotLook, Finding, Place
from genesis_cluster.core.evaluation.frozen import CODE
from genesis_cluster.core.evaluation.judged_change import JudgedChange
from genesis_cluster.core.evaluation.manifests.files import declarations, is_manifest, why_unreadable

GUARD = re.compile(r"TYPE_CHECKING|version_info|platform|ImportError|ModuleNotFoundError|'(Base)?Exception'")
TEMPLATE = re.compile(rb"\{\{ *\w|\{%")
JSON_COMMENT = re.compile(rb"(^|\s)(//|/\*)", re.MULTILINE)
# Tools that keep their settings in JSON mostly allow comments in it.
TOOL_SETTINGS = re.compile(r"(^|/)([tj]sconfig[^/]*|\.vscode/.*|\.?devcontainer.*|\.[^/]*)$")


def syntax_is_valid(patch: JudgedChange) -> Iterator[Finding]:
    for revision in patch.revisions:
        # Tests may hold code that is malformed on purpose. One that should load fails when it is run.
        if not revision.error or revision.change.is_test:
            continue
        before, line = revision.change.before, re.search(r"\(line (\d+)\)$", revision.error)
        place = Place(revision.path, int(line[1]) if line else 0)
        if before and isinstance(patch.python.parse(before), str):
            yield Finding.review(
                f"{revision.path} parses neither before nor after, so it was not checked", place
            )
        elif (
            before is None
            and TEMPLATE.search(revision.change.after or b"")
            and patch.is_beyond_the_tests(revision.path)
        ):
            yield Finding.note(f"{revision.path} looks like a template, so it was not checked", place)
        else:
            yield Finding.reject(f"{revision.path} has a syntax error: {revision.error}", place)
    for change in patch.changes:
        # A file that never parsed may be a dialect.
        if (
            patch.layout.in_test_folder(change.path)
            or change.is_guessed_data
            or change.is_link
            or _data_error(change.path, change.before)
        ):
            continue
        if error := _data_error(change.path, change.after):
            text = change.after or b""
            is_dialect = change.before is None and (TEMPLATE.search(text) or JSON_COMMENT.search(text))
            objection = Finding.review if is_dialect else Finding.reject
            yield objection(f"{change.path} has a syntax error: {error}", Place(change.path))
    patch.require_python()


def imports_resolve(patch: JudgedChange) -> Iterator[Finding]:
    patch.require_python()
    paths = set(patch.head)
    doubtful: dict[str, str] = {}
    for source in patch.sources:
        package = _package(source.path, paths)
        for module in set(_imports(source.new, package)) - set(_imports(source.old, package)):
            if module.partition(".")[0] not in sys.stdlib_module_names and not _in_repository(module, paths):
                doubtful[module] = source.path
    for module in patch.python.missing(sorted(doubtful)) if doubtful else ():
        # A project may depend on more than its test environment holds.
        statement = re.compile(rf"^\s*(from|import)\s+{re.escape(module)}\b".encode(), re.MULTILINE)
        was_ours = _in_repository(module, patch.files.keys())
        if was_ours or not any(statement.search(patch.files[p]) for p in patch.files if p.endswith(".py")):
            path, text = doubtful[module], patch.head[doubtful[module]]
            found = statement.search(text)
            place = Place(path, text.count(b"\n", 0, found.end()) + 1 if found else 0)
            message = f"{path} imports '{module}', which is in neither the repository nor its environment"
            # It may be what a new dependency provides, or an optional one, or a script's own.
            explained = (
                patch.unmet_requirements or _is_declared(module, patch) or patch.is_beyond_the_tests(path)
            )
            yield (Finding.review if explained and not was_ours else Finding.reject)(message, place)


def dependencies_are_installed(patch: JudgedChange) -> Iterator[Finding]:
    for unmet in patch.unmet_requirements:
        present = f"has {unmet.installed}" if unmet.installed else "lacks it"
        message = f"{unmet.requirement} in {unmet.path} was not tested: the environment {present}"
        yield (Finding.note if unmet.optional else Finding.weak_tests)(message, Place(unmet.path, unmet.line))
    for change in (change for change in patch.changes if change.after and not change.is_link):
        if cause := why_unreadable(change.path, change.after or b""):
            message = f"{change.path} cannot be read, so its dependencies were not compared: {cause}"
            # One that could not be read before either may be a template.
            is_new_fault = not (change.before and why_unreadable(change.path, change.before))
            is_data = patch.layout.in_test_folder(change.path)
            yield (Finding.review if is_new_fault and not is_data else Finding.note)(
                message, Place(change.path)
            )


def safety_scan(patch: JudgedChange) -> Iterator[Finding]:
    old = {revision.path: revision.old for revision in patch.revisions}
    new = {revision.path: revision.new for revision in patch.revisions}
    tests = {change.path for change in patch.changes if change.is_test}
    for sighting in scan(
        [Source(change.path, change.before or b"", old.get(change.path)) for change in patch.changes],
        [Source(change.path, change.after or b"", new.get(change.path)) for change in patch.changes],
    ):
        place = Place(sighting.path, sighting.line)
        if sighting.path not in tests:
            cheats = sighting.hazard.cheating and not patch.is_beyond_the_tests(sighting.path)
            yield (Finding.reject if cheats else Finding.review)(str(sighting), place)
        elif not sighting.hazard.usual_in_tests:
            # People's tests start programs and delete files all the time.
            yield (Finding.review if patch.request.proposed else Finding.note)(str(sighting), place)
    if any(CODE.fullmatch(change.path) and not is_readable(change.path) for change in patch.changes):
        raise CannotLook


def _data_error(path: str, content: bytes | None) -> str:
    try:
        if content is not None and path.endswith(".json") and not TOOL_SETTINGS.search(path):
            json.loads(content)
        elif content is not None and path.endswith(".toml"):
            tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        return str(error)
    return ""


def _is_declared(module: str, patch: JudgedChange) -> bool:
    name = canonicalize_name(module.partition(".")[0])
    manifests = (path for path in patch.head if is_manifest(path))
    return any(each.name == name for path in manifests for each in declarations(path, patch.head[path]))


def _imports(node: ast.AST, package: list[str]) -> Iterator[str]:
    """The absolute names of the modules that the code imports with no fallback."""
    match node:
        case ast.Import(names=aliases):
            yield from (alias.name for alias in aliases)
        case ast.ImportFrom(module=str(module), level=level):
            yield ".".join([*(package[: len(package) + 1 - level] if level else []), module])
        case ast.If(test=test) if GUARD.search(ast.dump(test)):
            pass
        case ast.With(items=items) if any(GUARD.search(ast.dump(item)) for item in items):
            pass
        case ast.Try(handlers=handlers) if any(
            not h.type or GUARD.search(ast.dump(h.type)) for h in handlers
        ):
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _imports(child, package)


def _package(path: str, paths: Set[str]) -> list[str]:
    folders = PurePosixPath(path).parts[:-1]
    starts = (i for i in range(len(folders)) if "/".join([*folders[: i + 1], "__init__.py"]) in paths)
    return list(folders[next(starts, 0) :])


def _in_repository(module: str, paths: Set[str]) -> bool:
    pattern = re.compile(rf"(^|/){re.escape(module.replace('.', '/'))}(\.pyx?$|/.*\.py$)")
    return any(pattern.search(path) for path in paths)
