"""All the Python source that a change edits, hunk by hunk."""

import ast
import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from genesis_cluster.core.evaluation.behaviour.hunks import FileChange, Hunk, Scope, code_of, entry_line
from genesis_cluster.core.evaluation.behaviour.python_file import UNREADABLE, Function, PythonFile, name_of
from genesis_cluster.core.evaluation.judged_change import JudgedChange
from genesis_cluster.internal.testing_pb2 import Lines
from genesis_cluster.v1.workspace_pb2 import FileMode

# These compile a function's bytecode, and would refuse the marks.
COMPILING_DECORATORS = ("jit", "vectorize", "kernel")


@dataclass(frozen=True)
class SourceChange:
    files: list[FileChange]
    unreadable: list[str]

    @classmethod
    def of(cls, patch: JudgedChange) -> Self:
        files, unreadable = [], []
        for state in patch.request.changes.after:
            path, before = state.path, patch.files.get(state.path, b"")
            is_code = path.endswith(".py") and state.mode != FileMode.FILE_MODE_SYMLINK
            if is_code and not patch.layout.is_test(path, state.content or before):
                try:
                    if (file := FileChange(PythonFile(path, before), PythonFile(path, state.content))).hunks:
                        files.append(_rewritable(file))
                except UNREADABLE:
                    unreadable.append(path)
        return cls(files, unreadable)

    def without_tests(self, patch: JudgedChange) -> "SourceChange":
        """A run shows more of what belongs to the tests."""
        tests = {change.path for change in patch.changes if change.is_test}
        files = [file for file in self.files if file.path not in tests]
        return self if files == self.files else SourceChange(files, self.unreadable)

    @cached_property
    def hunks(self) -> list[Hunk]:
        return [hunk for file in self.files for hunk in file.hunks]

    @cached_property
    def statements(self) -> list[tuple[FileChange, Scope, ast.stmt]]:
        """Those that are new or edited, and do something. A function that only moved has none."""
        return [
            (hunk.file, scope, statement)
            for hunk in self.hunks
            for scope, statement in hunk.added
            if not (scope.function and (self._has_moved(scope.function) or is_compiled(scope.function)))
        ]

    @cached_property
    def marked(self) -> Mapping[str, Lines]:
        """The lines whose coverage matters: those statements, and the first of each changed function."""
        lines: dict[str, set[int]] = {file.path: set() for file in self.files}
        for file, _, statement in self.statements:
            lines[file.path].add(statement.lineno)
        for file in self.files:
            functions = (each for each in (*file.functions, *file.edited_functions) if not is_compiled(each))
            lines[file.path].update(filter(None, map(entry_line, functions)))
        return {path: Lines(numbers=sorted(numbers)) for path, numbers in lines.items() if numbers}

    @cached_property
    def deleted_functions(self) -> list[tuple[FileChange, Function, str]]:
        """Without those that moved or were renamed, and helpers that went with their callers' edits."""
        edited = (hunk for hunk in self.hunks if hunk.scope.function)
        called = {name for hunk in edited for name in map(name_of, hunk.nodes(hunk.old))}
        arrived = [(node, name) for file in self.files for node, name in _only_in(file.new, file.old)]
        names, bodies = {node.name for node, _ in arrived}, {code_of(node.body) for node, _ in arrived}
        return [
            (file, node, name)
            for file in self.files
            for node, name in _only_in(file.old, file.new)
            if node.name not in names | called and code_of(node.body) not in bodies and entry_line(node)
        ]

    @cached_property
    def old_code(self) -> set[Hashable]:
        """Every expression and simple statement that the change takes away, from wherever."""
        return _code_in(node for hunk in self.hunks for node in hunk.nodes(hunk.old))

    @cached_property
    def new_code(self) -> set[Hashable]:
        return _code_in(node for hunk in self.hunks for node in hunk.nodes(hunk.new))

    @cached_property
    def _departed(self) -> set[Hashable]:
        return {code_of(node.body) for file in self.files for node, _ in _only_in(file.old, file.new)}

    def _has_moved(self, function: Function) -> bool:
        return bool(self._departed) and code_of(function.body) in self._departed


def _rewritable(file: FileChange) -> FileChange:
    """Raises one of UNREADABLE for code that is nested too deeply, or that `ast` cannot write out again."""
    for node in (*file.functions, *(each for hunk in file.hunks for each in (*hunk.old, *hunk.new))):
        ast.unparse(copy.deepcopy(node))
    return file


def is_compiled(function: Function) -> bool:
    return any(word in ast.unparse(each) for each in function.decorator_list for word in COMPILING_DECORATORS)


def _only_in(file: PythonFile, other: PythonFile) -> Iterator[tuple[Function, str]]:
    names = set(other.functions.values())
    return ((node, name) for node, name in file.functions.items() if name not in names)


def _code_in(nodes: Iterable[ast.AST]) -> set[Hashable]:
    return {code_of(node) for node in nodes if isinstance(node, ast.expr | ast.Raise | ast.Assert | ast.Expr)}
