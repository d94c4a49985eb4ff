"""A Python file's change, statement by statement, without comments, layout, docstrings and annotations."""

import ast
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property

from genesis_cluster.core.evaluation.behaviour.python_file import BLOCKS, Function, PythonFile, blocks_of

SIMILAR = 0.55
"""Two statements this alike are one statement that was edited."""
MOST_PAIRS_COMPARED = 400
_IGNORED_FIELDS = {"annotation", "returns", "type_comment", "type_params", "kind", "ctx"}


@dataclass(frozen=True)
class Scope:
    name: str = ""
    """The qualified name of the function or class."""
    function: Function | None = None
    """The outermost function, in the head."""
    innermost: Function | None = None

    def inside(self, node: ast.AST) -> "Scope":
        name = ".".join(filter(None, (self.name, getattr(node, "name", None))))
        if isinstance(node, Function):
            return Scope(name, self.function or node, node)
        return Scope(name, self.function, self.innermost) if isinstance(node, ast.ClassDef) else self


@dataclass(frozen=True, eq=False)
class Hunk:
    file: "FileChange"
    scope: Scope
    old: Sequence[ast.stmt]
    new: Sequence[ast.stmt]
    block: list[ast.stmt]
    index: int
    """Where `new` lies in the head."""
    line: int
    is_header: bool = False
    """One compound statement differs outside its blocks, as in its condition or its decorators."""

    @property
    def reverted(self) -> list[ast.stmt]:
        if not self.is_header:
            return list(self.old)
        [old], [new] = self.old, self.new
        kept = {name: value for name, value in vars(new).items() if name in BLOCKS}
        return [type(new)(**(vars(old) | kept))]

    @cached_property
    def unchanged(self) -> set[ast.AST]:
        """If a branch is added or removed, the nodes of the branches after it, on both sides."""
        nodes = (node for each in _later_branches(self.old, self.new) for node in ast.walk(each))
        # Operators have no place, and are shared by all statements.
        return {node for node in nodes if hasattr(node, "lineno")}

    def nodes(self, statements: Sequence[ast.stmt]) -> Iterator[ast.AST]:
        """All that `old` or `new` consists of."""
        for statement in statements:
            nodes = own_nodes(statement) if self.is_header else ast.walk(statement)
            yield from (node for node in nodes if node not in self.unchanged)

    @property
    def added(self) -> Iterator[tuple[Scope, ast.stmt]]:
        """The new statements that do something, nested ones included."""
        if self.is_header:
            return iter([(self.scope, statement) for statement in self.new if _does_something(statement)])
        return (each for each in _statements(self.new, self.scope) if each[1] not in self.unchanged)


@dataclass(frozen=True, eq=False)
class FileChange:
    old: PythonFile
    new: PythonFile
    _pairs: dict[Function, Function] = field(default_factory=dict)

    @property
    def path(self) -> str:
        return self.new.path

    @cached_property
    def hunks(self) -> list[Hunk]:
        return list(self._align(self.old.module.body, self.new.module.body, Scope(), 1))

    @cached_property
    def edited_functions(self) -> dict[Function, str]:
        """Those that were there before, with their names."""
        edited = {}
        for hunk in self.hunks:
            scope = hunk.scope.inside(hunk.new[0]) if hunk.is_header else hunk.scope
            if scope.innermost:
                edited[scope.innermost] = scope.name
        return edited

    @cached_property
    def functions(self) -> dict[Function, str]:
        """The outermost functions that are new or hold an edit, with their names."""
        scopes = [scope for hunk in self.hunks for scope, _ in hunk.added]
        scopes += [hunk.scope.inside(hunk.new[0]) if hunk.is_header else hunk.scope for hunk in self.hunks]
        changed = {scope.function for scope in scopes}
        return {function: name for function, name in self.new.functions.items() if function in changed}

    def before(self, function: Function) -> Function | None:
        return self._pairs.get(function) if self.hunks else None

    def _align(self, old: Sequence[ast.stmt], new: list[ast.stmt], scope: Scope, line: int) -> Iterator[Hunk]:
        was, now = ([each for each in block if not _is_inert(each)] for block in (old, new))
        definitions = _same_definitions(was, now)
        for before, after in definitions:
            yield from self._edit(before, after, new, scope)
        paired = {node for pair in definitions for node in pair}
        was, now = ([each for each in block if each not in paired] for block in (was, now))
        matcher = SequenceMatcher(
            None, [*map(self.old.text_of, was)], [*map(self.new.text_of, now)], autojunk=False
        )
        for tag, low, high, start, end in matcher.get_opcodes():
            gone, come = ([], []) if tag == "equal" else (was[low:high], now[start:end])
            for before, after in _edited_pairs(gone, come):
                at, to = gone.index(before), come.index(after)
                yield from self._replacement(gone[:at], come[:to], after, new, scope, line)
                yield from self._edit(before, after, new, scope)
                gone, come = gone[at + 1 :], come[to + 1 :]
            yield from self._replacement(gone, come, now[end] if end < len(now) else None, new, scope, line)

    def _replacement(
        self,
        removed: Sequence[ast.stmt],
        added: Sequence[ast.stmt],
        following: ast.stmt | None,
        block: list[ast.stmt],
        scope: Scope,
        line: int,
    ) -> Iterator[Hunk]:
        if not (removed or added):
            return
        first = added[0] if added else following
        index = block.index(first) if first else len(block)
        run = block[index : block.index(added[-1]) + 1] if added else []
        near = first or (block[-1] if block else None)
        line = near.lineno if near else line
        if len(run) == len(added):
            yield Hunk(self, scope, removed, run, block, index, line)
            return
        # Something that was there before lies between them.
        for each in added:
            yield Hunk(
                self, scope, removed if each is first else [], [each], block, block.index(each), each.lineno
            )

    def _edit(self, old: ast.stmt, new: ast.stmt, block: list[ast.stmt], scope: Scope) -> Iterator[Hunk]:
        if isinstance(old, Function) and isinstance(new, Function):
            self._pairs[new] = old
        if self.old.text_of(old) == self.new.text_of(new) or code_of(old) == code_of(new):
            return
        index, before, after = block.index(new), list(blocks_of(old)), list(blocks_of(new))
        is_reshaped = type(old) is not type(new) or _clauses(old) != _clauses(new)
        if not after or is_reshaped or _later_branches([old], [new]):
            yield Hunk(self, scope, [old], [new], block, index, new.lineno)
            return
        if _header(old) != _header(new):
            yield Hunk(self, scope, [old], [new], block, index, new.lineno, is_header=True)
        for old_block, new_block in zip(before, after, strict=True):
            yield from self._align(old_block, new_block, scope.inside(new), new.lineno)


def code_of(node: object) -> Hashable:
    """Equal for code that differs only in what does not count."""
    match node:
        case ast.AnnAssign(target, _, ast.expr() as value):
            return code_of(ast.Assign([target], value))
        case ast.Call(ast.Name("cast") | ast.Attribute(attr="cast"), [_, value]):
            return code_of(value)
        case ast.AST():
            fields = (value for name, value in ast.iter_fields(node) if name not in _IGNORED_FIELDS)
            return type(node), *map(code_of, fields)
        case list():
            return tuple(code_of(item) for item in node if not _is_inert(item))
    return repr(node)


def own_nodes(statement: ast.AST) -> Iterator[ast.AST]:
    """The statement and its expressions, without its blocks and annotations."""
    yield statement
    for name, value in ast.iter_fields(statement):
        if name not in _IGNORED_FIELDS and not (name in BLOCKS and isinstance(value, list)):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from own_nodes(child)


def entry_line(function: Function) -> int:
    """A line that runs whenever the function is entered, or 0."""
    runs = (each for each in function.body if not isinstance(each, Function | ast.ClassDef))
    return next((each.lineno for each in runs if not _is_constant(each)), 0)


def _statements(block: Sequence[ast.stmt], scope: Scope) -> Iterator[tuple[Scope, ast.stmt]]:
    for statement in block:
        if _does_something(statement):
            yield scope, statement
        for inner in () if _is_inert(statement) else blocks_of(statement):
            yield from _statements(inner, scope.inside(statement))


def _does_something(statement: ast.stmt) -> bool:
    declares = Function | ast.ClassDef | ast.Global | ast.Nonlocal | ast.Import | ast.ImportFrom
    return not (isinstance(statement, declares) or _is_inert(statement))


def _is_constant(statement: object) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _is_inert(statement: object) -> bool:
    match statement:
        case ast.If(ast.Name("TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING"), _, []):
            return True
        case ast.FunctionDef(decorator_list=decorators):
            return any(ast.unparse(each).endswith("overload") for each in decorators)
    return _is_constant(statement) or (isinstance(statement, ast.AnnAssign) and not statement.value)


def _header(statement: ast.AST) -> Hashable:
    fields = ast.iter_fields(statement)
    return tuple(
        code_of(value) for name, value in fields if name not in BLOCKS and name not in _IGNORED_FIELDS
    )


def _clauses(statement: ast.stmt) -> Hashable:
    return tuple(map(_header, [*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]))


def _later_branches(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> list[ast.stmt]:
    """Both copies of an `if` that one side has by itself, and the other as the `elif` of a further branch."""
    for longer, shorter in ((old, new), (new, old)):
        match longer, shorter:
            case [ast.If(orelse=[ast.If() as later])], [alone] if code_of(later) == code_of(alone):
                return [later, alone]
    return []


def _same_definitions(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> list[tuple[ast.stmt, ast.stmt]]:
    """By name, wherever they lie."""
    waiting: dict[str, list[ast.stmt]] = {}
    for node in old:
        if isinstance(node, Function | ast.ClassDef):
            waiting.setdefault(node.name, []).append(node)
    named = (node for node in new if isinstance(node, Function | ast.ClassDef))
    return [(waiting[node.name].pop(0), node) for node in named if waiting.get(node.name)]


def _edited_pairs(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> list[tuple[ast.stmt, ast.stmt]]:
    """The likest two, and then likewise before and after them."""
    if not (old and new) or len(old) * len(new) > MOST_PAIRS_COMPARED:
        return []
    likeness, at, to = max(
        (_likeness(one, other), -at, -to) for at, one in enumerate(old) for to, other in enumerate(new)
    )
    if likeness < SIMILAR:
        return []
    at, to = -at, -to
    return [
        *_edited_pairs(old[:at], new[:to]),
        (old[at], new[to]),
        *_edited_pairs(old[at + 1 :], new[to + 1 :]),
    ]


def _likeness(old: ast.stmt, new: ast.stmt) -> float:
    kinds = {ast.Assign if isinstance(each, ast.AnnAssign) else type(each) for each in (old, new)}
    if len(kinds) > 1 or isinstance(old, Function | ast.ClassDef):
        return 0
    one, other = (set(map(_token, ast.walk(each))) for each in (old, new))
    overlap = len(one & other) / len(one | other)
    same_header = any(blocks_of(old)) and _header(old) == _header(new)
    same_target = isinstance(old, ast.Return) or _targets(old) == _targets(new) != ()
    return max(overlap, SIMILAR if same_header or same_target else 0) + overlap / 100


def _targets(statement: ast.stmt) -> Hashable:
    return code_of(
        [statement.target] if isinstance(statement, ast.AnnAssign) else getattr(statement, "targets", [])
    )


def _token(node: ast.AST) -> str:
    match node:
        case ast.Name(word) | ast.Attribute(attr=word):
            return word
        case ast.Constant(value):
            return repr(value)
    return type(node).__name__
