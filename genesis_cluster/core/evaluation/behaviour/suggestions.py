"""Writes the test that a finding calls for: a variant of an existing one, which asserts one answer."""

import ast
import copy
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from genesis_cluster.base.parsing import parse_literal, parse_python
from genesis_cluster.core.evaluation.behaviour.exploration import Case, StepKey
from genesis_cluster.core.evaluation.behaviour.observed_tests import is_literal, tables_of, visited
from genesis_cluster.core.evaluation.behaviour.python_file import UNREADABLE, Function, PythonFile
from genesis_cluster.core.languages.registry import function_of
from genesis_cluster.core.sandbox.explorer import Step
from genesis_cluster.core.sandbox.probe.renaming import renamed
from genesis_cluster.core.workspace.render import render_patch
from genesis_cluster.v1.workspace_pb2 import Changes, FileState

MOST_SUGGESTED = 5


@dataclass(frozen=True)
class Suggestion:
    case: Case
    key: StepKey
    wanted: Step
    """The answer to assert."""
    suffix: str
    """Added to the name of the test that it is derived from."""


def suggested_tests(suggestions: Sequence[Suggestion], files: Mapping[str, bytes], uses_pytest: bool) -> str:
    """A diff. One that cannot be written plainly, as inside a loop or a helper, is left out."""
    additions: dict[str, list[tuple[int, str]]] = {}
    parsed: dict[str, PythonFile] = {}
    for suggestion in suggestions[:MOST_SUGGESTED]:
        path, *names = function_of(suggestion.case.test.id).split("::")
        file = parsed[path] = parsed.get(path) or PythonFile(path, files[path])
        function = next((node for node, name in file.functions.items() if name == ".".join(names)), None)
        if function and (test := _test_for(suggestion, function, uses_pytest)):
            taken = f"{file.content!r}{additions.get(path)}"
            numbered = (
                f"{function.name}_{suggestion.suffix}{f'_{n}' if n > 1 else ''}" for n in range(1, 99)
            )
            test.name = next(name for name in numbered if f"def {name}(" not in taken)
            indent = file.lines[function.lineno - 1][: function.col_offset].decode()
            text = textwrap.indent(ast.unparse(ast.fix_missing_locations(test)), indent)
            additions.setdefault(path, []).append(
                (function.end_lineno or 0, "\n" * (1 if indent else 2) + f"{text}\n")
            )
    changes = Changes()
    for path, added in additions.items():
        file = parsed[path]
        newline = "\r\n" if b"\r\n" in file.content else "\n"
        lines = [line if line.endswith(b"\n") else line + newline.encode() for line in file.lines]
        for line, text in sorted(added, key=lambda each: each[0])[::-1]:
            lines.insert(line, text.replace("\n", newline).encode(file.encoding, "backslashreplace"))
        changes.before.append(FileState(path=path, content=file.content))
        changes.after.append(FileState(path=path, content=b"".join(lines)))
    return render_patch(changes)


def _test_for(suggestion: Suggestion, function: Function, uses_pytest: bool) -> Function | None:
    case, statements = suggestion.case, suggestion.case.test.statements
    target = statements[suggestion.key[0]]
    test = copy.deepcopy(function)
    try:
        values = list(_parameters(test, case))
        ending = list(_assertion(target.subject, suggestion.wanted, uses_pytest))
    except (*UNREADABLE, KeyError, TypeError):
        return None
    if case.variant.times or suggestion.key[1] > 1 or not _cut(test.body, target.line, ending):
        return None
    varier = _Varier(case)
    test.body = [*values, *visited(varier, test.body)]
    return test if varier.varied or values or not case.input else None


def _parameters(test: Function, case: Case) -> Iterator[ast.stmt]:
    """Takes its table of cases away, and assigns this one's values instead."""
    for table, names in tables_of(test):
        test.decorator_list.remove(table)
        for name in names:
            test.args.args = [each for each in test.args.args if each.arg != name]
            key = case.test.parameters[name]
            value = (
                case.variant.values[key]
                if key in case.variant.values
                else renamed(parse_literal(case.test.inputs[key]), case.variant.renaming)
            )
            yield parse_python(f"{name} = {value!r}").body[0]


def _assertion(subject: ast.expr | None, wanted: Step, uses_pytest: bool) -> Iterator[ast.stmt]:
    if subject is None:
        raise ValueError("the statement has no one value")
    subject = copy.deepcopy(subject)
    if wanted.raised:
        home, name = wanted.raised.module, wanted.raised.name
        imports = ["import pytest"] * uses_pytest + [f"from {home} import {name}"] * (home != "builtins")
        yield from parse_python("\n".join(imports)).body
        expects = parse_python(
            f"{'pytest.raises' if uses_pytest else 'self.assertRaises'}({name})", mode="eval"
        ).body
        yield ast.With([ast.withitem(expects)], [ast.Expr(subject)])
    elif wanted.holds is None:
        yield ast.Expr(subject)
    else:
        value = parse_literal(wanted.actual)
        if "…" in wanted.actual or (isinstance(value, float) and len(wanted.actual) > 11):
            raise ValueError("the answer was not recorded exactly")
        yield ast.Assert(ast.Compare(subject, [ast.Eq()], [parse_python(wanted.actual, mode="eval").body]))


def _cut(block: list[ast.stmt], line: int, ending: Sequence[ast.stmt]) -> bool:
    """Ends the block with `ending` in place of the statement on that line. Earlier assertions go."""
    for at, statement in enumerate(block):
        if statement.lineno == line or (
            isinstance(statement, ast.With) and _cut(statement.body, line, ending)
        ):
            kept = [each for each in block[:at] if not re.match(r"(self\.)?assert", ast.unparse(each))]
            block[:] = [*kept, *(ending if statement.lineno == line else [statement])]
            return True
    return False


class _Varier(ast.NodeTransformer):
    def __init__(self, case: Case) -> None:
        self._variant, self._places = case.variant, case.test.places
        self.varied = False

    def visit(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.JoinedStr():
                return node
            case ast.Assert(ast.Compare() as comparison):
                # The answer is the variant's already.
                [comparison.left] = visited(self, [comparison.left])
                return node
        if not (isinstance(node, ast.expr) and is_literal(node)):
            return self.generic_visit(node)
        old = parse_literal(node)
        site = self._places.get((getattr(node, "lineno", 0), getattr(node, "col_offset", 0)))
        key = f"{site}:{old!r}" if isinstance(old, int | float) else repr(old)
        new = self._variant.values.get(key, renamed(old, self._variant.renaming))
        self.varied |= new != old
        return node if new == old else parse_python(repr(new), mode="eval").body
