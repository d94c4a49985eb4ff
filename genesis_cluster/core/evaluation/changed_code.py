"""Whether a test that now passes has anything to do with the change."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from genesis_cluster.core.evaluation.frozen import RUNNER_FILE
from genesis_cluster.core.evaluation.judged_change import JudgedChange
from genesis_cluster.core.evaluation.marked_runs import MarkedRuns
from genesis_cluster.core.evaluation.pairs import Pair
from genesis_cluster.core.evaluation.results import PYTHON_RUNNERS, selector
from genesis_cluster.core.evaluation.runs import Run, Runs
from genesis_cluster.core.languages.definitions import Definition
from genesis_cluster.core.languages.file_change import ChangedFile
from genesis_cluster.core.languages.python.definitions import Function
from genesis_cluster.core.languages.registry import language_of
from genesis_cluster.internal.testing_pb2 import Lines, Location, Outcome, RunOptions
from genesis_cluster.v1.workspace_pb2 import FileState

MOST_TRACED = 50
PROSE = re.compile(r"(?i).*\.(md|rst|txt|adoc)|(.*/)?(readme|changes|changelog|news|authors|license)")
_LACKS_A_NAME = re.compile(r"(Import|ModuleNotFound|Attribute|Name|Type)Error\b")

Spans = dict[str, list[range]]


@dataclass
class ChangedCode:
    """Comments and layout do not count."""

    old_functions: Spans = field(default_factory=dict)
    new_functions: Spans = field(default_factory=dict)
    names: set[str] = field(default_factory=set)
    """Of the functions, classes and variables that changed."""
    run_on_import: set[str] = field(default_factory=set)
    """The modules with a change outside their functions."""
    markable: list[ChangedFile] = field(default_factory=list)
    """The files of other languages in which a function is new or edited."""
    untraceable: bool = False
    """Something else changed that a test might use, such as data or a constant."""

    @property
    def exists(self) -> bool:
        return bool(self.new_functions or self.run_on_import or self.markable or self.untraceable)


def changed_code(patch: JudgedChange) -> ChangedCode:
    code = ChangedCode()
    python, read = {source.path for source in patch.sources}, {each.path for each in patch.report.reads}
    markable = patch.markable
    code.markable = [file for file in markable if file.functions]
    code.names = {re.split(r"[.:]", function.name)[-1] for file in markable for function in file.functions}
    known = python | {file.path for file in markable}
    others = (change.path for change in patch.changes if not change.is_test and change.path not in known)
    traced = patch.report.runner in PYTHON_RUNNERS
    prose_is_idle = traced or bool(code.markable)
    code.untraceable = any(path in read or not (prose_is_idle and PROSE.fullmatch(path)) for path in others)
    code.untraceable |= any(file.changes_outer_code for file in markable)
    for source in patch.sources:
        # A file that is added, deleted, made executable or made to parse matters without being run.
        change = source.change
        code.untraceable |= change.after is None or change.before == change.after or not traced
        old, new = (dict(_parts(module.body)) for module in (source.old, source.new))
        if change.before is None and not new:
            code.untraceable = True
        new_names = {name for name, _ in new}
        for parts, other, spans in ((old, new, code.old_functions), (new, old, code.new_functions)):
            for (name, _), node in ((key, node) for key, node in parts.items() if key not in other):
                code.names.update(_defined(node))
                if isinstance(node, Function) and name in new_names:
                    spans.setdefault(source.path, []).append(range(node.lineno, (node.end_lineno or 0) + 1))
                if not isinstance(node, Function) or name not in new_names or _registers(node, name, other):
                    code.run_on_import.add(source.path)
        if old.keys() == new.keys() and list(old) != list(new):
            code.run_on_import.add(source.path)
    return code


def mark_those_that_run_it(
    runs: Runs, patch: JudgedChange, code: ChangedCode, fixed: Sequence[Pair], changes: Sequence[FileState]
) -> None:
    """Sets `runs_change`. The tests are traced only if reading them settles it for none."""
    meaningful = [pair for pair in fixed if not _only_needs_a_name(pair, patch)]
    for pair in meaningful:
        pair.runs_change = _plainly_uses(pair, patch, code)
    if not meaningful or any(pair.runs_change for pair in meaningful):
        return
    sample = sorted(meaningful, key=lambda pair: pair.seconds)[:MOST_TRACED]
    if code.markable:
        with closing(MarkedRuns(runs, patch, changes)) as marked:
            # Code that cannot be marked has only the word of the tests.
            enters = marked.enters_a_function([pair.id for pair in sample]) is not False
        for pair in sample:
            pair.runs_change = enters
    if not code.new_functions:
        return
    lines = {
        path: Lines(numbers=[n for span in spans for n in span]) for path, spans in code.new_functions.items()
    }
    options = RunOptions(
        only=selector(p.id for p in sample), known=[t.id for t in patch.report.tests], traced=lines
    )
    report = runs.one(Run("the fixed tests, traced", changes, options))
    coverage = {test.id: test.coverage for test in report.tests}
    on_import = _enters(report.import_coverage, code.new_functions)
    for pair in sample:
        pair.runs_change = on_import or _enters(coverage.get(pair.id, {}), code.new_functions)


def _plainly_uses(pair: Pair, patch: JudgedChange, code: ChangedCode) -> bool:
    assert pair.before
    definition = (patch.new_tests if pair.own else patch.old_tests).get(pair.id)
    if (definition and definition.names & code.names) or _passes_through(
        pair.before.traceback, code.old_functions
    ):
        return True
    unloaded = pair.before.outcome == Outcome.OUTCOME_NOT_COLLECTED
    if unloaded and pair.own and definition and (code.new_functions or code.markable):
        # Any test fails in a file that imports a new name, so this one has to show more than that.
        return False
    return (
        (unloaded and code.exists)
        or code.untraceable
        or not code.run_on_import.isdisjoint(patch.report.loaded)
    )


def _only_needs_a_name(pair: Pair, patch: JudgedChange) -> bool:
    """A new test that asserts nothing, and failed only because what it imports or calls was not there."""
    definition, failure = patch.new_tests.get(pair.id), pair.before
    if not (pair.own and definition and failure) or definition.assertions:
        return False
    in_the_test = not failure.traceback or failure.traceback[-1].path == definition.path
    unloaded = failure.outcome == Outcome.OUTCOME_NOT_COLLECTED
    lacks_a_name = unloaded or (in_the_test and bool(_LACKS_A_NAME.match(failure.message)))
    return lacks_a_name and not _asserts_through_another_file(definition, patch)


def _asserts_through_another_file(test: Definition, patch: JudgedChange) -> bool:
    language = language_of(test.path)
    others = (path for path in patch.head if path != test.path and language_of(path) is language)
    shared = (path for path in others if patch.layout.is_test(path, b"") or RUNNER_FILE.fullmatch(path))
    return any(file and file.helper_asserts(test.names) for file in map(patch.new_tests.in_file, shared))


def _passes_through(frames: Sequence[Location], functions: Spans) -> bool:
    return any(frame.line in span for frame in frames for span in functions.get(frame.path, ()))


def _enters(coverage: Mapping[str, Lines], functions: Spans) -> bool:
    # The first line of a function runs when it is defined.
    spans = ((path, span) for path, spans in functions.items() if path in coverage for span in spans)
    return any(line in (span[1:] or span) for path, span in spans for line in coverage[path].numbers)


def _parts(body: Sequence[ast.stmt], owner: str = "") -> Iterator[tuple[tuple[str, str], ast.stmt]]:
    """Each statement of a module and of its classes, under its qualified name and its code."""
    seen: Counter[str] = Counter()
    for node in body:
        name = f"{owner}.{getattr(node, 'name', '')}"
        if isinstance(node, ast.ClassDef):
            text = "".join(map(ast.dump, (*node.bases, *node.keywords, *node.decorator_list)))
            yield from _parts(node.body, name)
        else:
            text = ast.dump(node)
        seen[text] += 1
        yield (name, f"{text}{seen[text]}"), node


def _registers(function: Function, name: str, other: Mapping[tuple[str, str], ast.stmt]) -> bool:
    """Whether its decorators changed. They run on import, as when one adds a route or a command."""
    twins = [node for (twin, _), node in other.items() if twin == name and isinstance(node, Function)]
    known = {ast.dump(decorator) for twin in twins for decorator in twin.decorator_list}
    return any(isinstance(each, ast.Call) and ast.dump(each) not in known for each in function.decorator_list)


def _defined(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, Function | ast.ClassDef):
        yield statement.name
        return
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.alias):
            yield node.asname or node.name
