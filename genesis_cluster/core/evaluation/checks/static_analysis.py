"""What pyflakes says of the changed files, and did not say before."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from genesis_cluster.core.evaluation.findings import CannotLook, Finding, Place
from genesis_cluster.core.evaluation.judged_change import JudgedChange, Revision

UNDEFINED_NAME, UNDEFINED_EXPORT, UNUSED_IMPORT = "UndefinedName", "UndefinedExport", "UnusedImport"
# By pyflakes's names for them. Any other warning is a note.
FAILS_WHEN_RUN = re.compile(
    r"Undefined(Name|Export|Local)|DuplicateArgument|\w+Outside(Function|Loop)|DefaultExceptNotLast"
    r"|LateFutureImport|FutureFeatureNotDefined|ImportStarNotPermitted|TwoStarredExpressions"
    r"|RaiseNotImplemented|InvalidPrintSyntax|(StringDot|Percent)Format(?!Extra)\w+"
)
# The first is said of every name that a star import may supply, and the second of any text in an annotation.
IGNORED = ("ImportStarUsage", "ForwardAnnotationSyntaxError")
CODES = {UNDEFINED_NAME: "F821", UNDEFINED_EXPORT: "F822", "UndefinedLocal": "F823", UNUSED_IMPORT: "F401"}
# Those of IPython, of profilers and type checkers, and of Pythons newer than ours.
OTHER_BUILTINS = (
    *("get_ipython", "get_config", "__IPYTHON__", "profile", "reveal_type"),
    *("PythonFinalizationError", "ImportCycleError", "frozendict"),
)
GETTEXT_NAMES = ("_", "gettext", "ngettext", "pgettext", "npgettext")

_NOQA = re.compile(rb"#\s*(?:(?:flake8|ruff)\s*:\s*)?noqa\b(?::\s*((?:[A-Z]+\d+[\s,]*)+))?", re.IGNORECASE)
_FILE_NOQA = re.compile(rb"^#\s*(?:flake8|ruff)\s*:\s*noqa.*", re.IGNORECASE | re.MULTILINE)
_KNOWN_UNDEFINED = re.compile(rb"#.*(name-defined|undefined-variable|reportUndefinedVariable)")
_OTHER_PYTHON = re.compile(r"TYPE_CHECKING|\bMYPY\b|version_info|\bPY_?[23]|(?i:\bis_?py(thon)?_?[23])")
_WRITES_GLOBALS = re.compile(
    rb"\b(globals|vars|locals)\(\)(\.update|\.setdefault|\[.*\]\s*=[^=])|^\s*exec\b|global_enum|\._convert_\("
    rb"|setattr\(\s*sys\.modules|[(,]\s*globals\(\)\s*[,)]",
    re.MULTILINE,
)
_LINTER_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", ".flake8", "ruff.toml", ".ruff.toml")


@dataclass(frozen=True)
class _Warning:
    kind: str
    subject: str
    """The name or placeholder that it is about, if any."""
    message: str
    line: int
    column: int
    code: bytes
    """The text of its line."""


@dataclass(frozen=True)
class _File:
    path: str
    text: bytes
    tree: ast.Module

    @cached_property
    def lines(self) -> list[bytes]:
        return self.text.splitlines()

    @cached_property
    def warnings(self) -> list[_Warning]:
        from pyflakes.checker import Checker

        if not self.tree.body:
            return []
        found = [
            _Warning(
                type(each).__name__,
                str(each.message_args[0]) if each.message_args else "",
                each.message % each.message_args,
                each.lineno,
                each.col,
                b"".join(self.lines[each.lineno - 1 : each.lineno]).strip(),
            )
            for each in Checker(self.tree, self.path, OTHER_BUILTINS, withDoctest=False).messages
        ]
        return sorted((each for each in found if each.kind not in IGNORED), key=lambda each: each.line)

    def around(self, warning: _Warning) -> list[ast.AST]:
        """The nodes that hold the warning's position, outermost first."""
        position = (warning.line, warning.column)

        def search(node: ast.AST) -> list[ast.AST]:
            is_placed = isinstance(node, ast.stmt | ast.expr)
            if isinstance(node, ast.stmt | ast.expr):
                first = min([node, *getattr(node, "decorator_list", ())], key=lambda each: each.lineno)
                end = (node.end_lineno or 0, node.end_col_offset or 0)
                if not (first.lineno, 0 if first is not node else node.col_offset) <= position < end:
                    return []
            inner = next(filter(None, map(search, ast.iter_child_nodes(node))), [])
            return [node, *inner] if inner or is_placed else []

        return search(self.tree)

    def silences(self, warning: _Warning) -> bool:
        """Whether the author marked it as meant."""
        lines = [warning.code]
        if warning.kind == UNUSED_IMPORT:
            statement = next((n for n in self.around(warning) if isinstance(n, ast.ImportFrom)), None)
            lines = self.lines[statement.lineno - 1 : statement.end_lineno] if statement else lines
            name = re.split(r"[. ]", warning.subject)[-1].encode()
            is_reexport = re.search(rb"\b(%s) as \1\b" % re.escape(name), b" ".join(lines))
            if is_reexport or self.path.endswith("__init__.py"):
                return True
        code = CODES.get(warning.kind, "F").encode()
        marks = filter(None, map(_NOQA.search, [*lines, *self._file_marks]))
        return any(not mark[1] or code in mark[1].upper() for mark in marks) or (
            warning.kind == UNDEFINED_NAME and bool(_KNOWN_UNDEFINED.search(warning.code))
        )

    @cached_property
    def _file_marks(self) -> list[bytes]:
        return _FILE_NOQA.findall(self.text)


def no_new_warnings(patch: JudgedChange) -> Iterator[Finding]:
    patch.require_python()
    readable = [revision for revision in patch.revisions if _is_readable(revision)]
    is_builtin = cache(lambda name: _is_made_a_builtin(name, patch))
    for revision, file, warning in _new_warnings(readable):
        if file.silences(warning) or (warning.kind == UNDEFINED_NAME and is_builtin(warning.subject)):
            continue
        matters = not revision.change.is_test and _fails_when_run(warning, file, patch)
        code = warning.code.decode(errors="replace")[:200]
        message = f"{file.path}:{warning.line}: {warning.message}\n{code}"
        yield (Finding.review if matters else Finding.note)(message, Place(file.path, warning.line))
    if not all(map(_is_readable, patch.sources)):
        raise CannotLook


def _is_readable(revision: Revision) -> bool:
    """A tree from the project's own, newer Python is made of other classes, and has no line numbers."""
    return not revision.error and type(revision.old) is type(revision.new) is ast.Module


def _new_warnings(revisions: Sequence[Revision]) -> Iterator[tuple[Revision, _File, _Warning]]:
    """An old warning accounts for a new one like it: on its line, else in its file, else where it moved."""
    after = {r.path: _File(r.path, r.change.after or b"", r.new) for r in revisions}
    new = [(path, warning) for path, file in after.items() for warning in file.warnings]
    if not new:
        return
    before = {r.path: _File(r.path, r.change.before or b"", r.old) for r in revisions}
    old = [(path, warning) for path, file in before.items() for warning in file.warnings]
    # Something that pyflakes cannot see may supply such a name, so another use of it is no news.
    undefined = {(path, warning.subject) for path, warning in old if warning.kind == UNDEFINED_NAME}
    keys: list[Callable[[str, _Warning], Hashable]] = [
        lambda path, warning: (path, warning.kind, warning.subject, warning.code),
        lambda path, warning: (path, warning.kind, warning.subject),
        lambda _, warning: (warning.kind, warning.subject, warning.code),
    ]
    for key in keys:
        new, old = _unmatched(new, old, key), _unmatched(old, new, key)
    by_path = {revision.path: revision for revision in revisions}
    for path, warning in new:
        # Of a file that did not parse before, only the lines that changed can be held against the change.
        was_there = not before[path].tree.body and warning.code and warning.code in before[path].text
        if not (was_there or (warning.kind == UNDEFINED_NAME and (path, warning.subject) in undefined)):
            yield by_path[path], after[path], warning


def _unmatched(
    these: Sequence[tuple[str, _Warning]],
    those: Sequence[tuple[str, _Warning]],
    key: Callable[[str, _Warning], Hashable],
) -> list[tuple[str, _Warning]]:
    spare = Counter(key(*each) for each in those)
    left = []
    for each in these:
        spare[key(*each)] -= 1
        if spare[key(*each)] < 0:
            left.append(each)
    return left


def _fails_when_run(warning: _Warning, file: _File, patch: JudgedChange) -> bool:
    if not FAILS_WHEN_RUN.fullmatch(warning.kind):
        return False
    around = file.around(warning)
    if any(
        isinstance(node, ast.If | ast.IfExp) and _OTHER_PYTHON.search(ast.unparse(node.test))
        for node in around
    ):
        return False
    if warning.kind == UNDEFINED_EXPORT:
        return not (b"def __getattr__" in file.text or _WRITES_GLOBALS.search(file.text))
    if warning.kind != UNDEFINED_NAME:
        return True
    is_in_a_string = not around or isinstance(around[-1], ast.Constant)
    # An annotation that is evaluated would have kept the file from loading.
    is_lazy = file.path in patch.report.loaded or b"from __future__ import annotations" in file.text
    return not (
        is_in_a_string
        or (is_lazy and _is_in_annotation(around))
        or _WRITES_GLOBALS.search(file.text)
        or _is_bound_out_of_order(warning.subject, around)
    )


def _is_in_annotation(around: Sequence[ast.AST]) -> bool:
    annotations = (getattr(node, field, None) for node in around for field in ("annotation", "returns"))
    return any(annotation in around for annotation in annotations)


def _is_bound_out_of_order(name: str, around: Sequence[ast.AST]) -> bool:
    """pyflakes reads from top to bottom, and reads a function once the code around it has ended."""

    def has(node: ast.AST, context: type[ast.expr_context]) -> bool:
        names = (each for each in ast.walk(node) if isinstance(each, ast.Name) and each.id == name)
        return any(isinstance(each.ctx, context) for each in names)

    functions = [node for node in around if isinstance(node, ast.FunctionDef | ast.Lambda)]
    if functions and has(around[0], ast.Del) and not has(functions[-1], ast.Del):
        return True
    # A later round of a loop may use what an earlier one set, if the first round can avoid it.
    loops = [
        index for index, node in enumerate(around) if isinstance(node, ast.For | ast.AsyncFor | ast.While)
    ]
    return bool(loops) and (
        has(around[loops[0]], ast.Store)
        and any(isinstance(node, ast.If | ast.IfExp | ast.BoolOp | ast.Try) for node in around[loops[0] :])
    )


def _is_made_a_builtin(name: str, patch: JudgedChange) -> bool:
    """By the project's code, or according to its linter's settings."""
    word = re.escape(name.encode())
    listed = re.compile(rb"""^\s*builtins\s*=\s*[\w\s,"'\[]*\b%s\b""" % word, re.MULTILINE)
    if any(listed.search(patch.head.get(path, b"")) for path in _LINTER_SETTINGS):
        return True
    assigned = re.compile(
        rb"""builtins(__)?(\.|(\.__dict__)?\[["']|,\s*["'])%s\b["'\]]*\s*(=[^=]|,)""" % word
    )
    texts = (patch.head[path] for path in patch.head if path.endswith(".py"))
    return any(
        (b"builtins" in text and assigned.search(text))
        or (name in GETTEXT_NAMES and b".install(" in text and b"gettext" in text)
        for text in texts
    )
