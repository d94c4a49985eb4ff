"""What a prompt says of the failing test: its code, and how it failed."""

import ast
import re
import textwrap

from genesis_cluster.base.parsing import parse_literal
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.failures import failing_tests, is_check
from genesis_cluster.core.proposers.rewrite.document import open_document
from genesis_cluster.core.proposers.rewrite.regions import Region
from genesis_cluster.core.proposers.rewrite.syntax import (
    bare_signature,
    definitions,
    lines_of,
    parse_lines,
    used_names,
)
from genesis_cluster.core.proposers.source import Function, blocks, first_line, is_docstring, last_line
from genesis_cluster.internal.testing_pb2 import TestResult

_COMPARISON = re.compile(r"(?:AssertionError: )?assert (.+?) == (.+)")
_EXPLANATION = re.compile(r"\n\s*(?:\+\s+(?:where|and) |Use -v|Full diff|\?).*")


def most_relevant(problem: Problem, region: Region) -> TestResult:
    """A failing test, and if possible one that ran the region."""

    def missed(test: TestResult) -> bool:
        ran = test.coverage[region.path].numbers if region.path in test.coverage else []
        return not any(region.first <= line <= region.last for line in ran)

    return min(failing_tests(problem), key=missed, default=TestResult())


def code_of(problem: Problem, test: TestResult, *, brief: bool) -> str:
    """`brief` leaves only the statement that failed, and those that lead up to it."""
    document = open_document(problem.files, test.path)
    if not document:
        return ""
    tree = parse_lines(document.lines) if test.path.endswith(".py") else None
    if not isinstance(tree, ast.Module):
        return "\n".join(document.lines)
    frames = [frame.line for frame in test.traceback if frame.path == test.path]
    name = test.id.partition("[")[0].replace("::", ".").rpartition(".")[2]
    functions = [node for _, node in definitions(tree.body) if isinstance(node, Function)]
    raised = [node for node in functions if any(node.lineno <= line <= last_line(node) for line in frames)]
    chosen = raised or [node for node in functions if node.name == name][:1]
    parts = (_to_failure(document.lines, node, frames, brief) for node in chosen)
    return "\n".join(textwrap.dedent("\n".join(part)) for part in parts)


def parameters_of(test: TestResult) -> str:
    """As its id gives them."""
    return test.id.partition("[")[2].removesuffix("]")


def brief_failure(message: str, code: str) -> str:
    """Expected beside actual for an equality, and no explanations of what the test's code already shows."""
    compared = _COMPARISON.match(message)
    if compared and " == " not in compared[2] and "..." not in compared[0]:
        actual, expected = (compared[2], compared[1]) if _expects_first(code) else compared.groups()
        return f"It gives {actual} instead of {expected}"
    return _EXPLANATION.sub("", re.sub(r"\n\s*\n", "\n", message))


def _expects_first(code: str) -> bool:
    """Whether the last assertion has what it expects on the left, where most have it on the right."""
    left = code.rpartition("assert ")[2].partition(" == ")[0]
    try:
        parse_literal(left)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return left.startswith(("expect", "want"))
    return True


def _to_failure(lines: list[str], test: Function, frames: list[int], brief: bool) -> list[str]:
    """The test without the assertions that held, or what it never reached."""
    failed = next((s for s in test.body if any(s.lineno <= line <= last_line(s) for line in frames)), None)
    if not failed or failed.lineno == test.lineno:
        return lines[test.lineno - 1 : last_line(test)] if brief else lines_of(lines, test)
    setup = [s for s in test.body[: test.body.index(failed)] if not _only_checks(s)]
    header = lines[first_line(test) - 1 : first_line(test.body[0]) - 1]
    header = [bare_signature(lines, test)] if brief else header
    kept = (*(_needed(setup, failed) if brief else setup), failed)
    shown = header + [line for statement in kept for line in lines_of(lines, statement)]
    return [line for line in shown if not (brief and line.lstrip()[:1] in ("", "#"))]


def _needed(setup: list[ast.stmt], failed: ast.stmt) -> list[ast.stmt]:
    """Without the assignments that nothing reads. Any other statement may have had an effect."""
    wanted = used_names([failed])
    kept: list[ast.stmt] = []
    for statement in reversed(setup):
        match statement:
            case ast.Assign([ast.Name(name)], value):
                if name not in wanted:
                    continue
                wanted = wanted - {name} | used_names([value])
            case _ if is_docstring(statement):
                continue
            case _:
                wanted |= used_names([statement])
        kept.insert(0, statement)
    return kept


def _only_checks(statement: ast.stmt) -> bool:
    """A check, or a loop or a branch that holds nothing else."""
    if isinstance(statement, ast.For | ast.If):
        return all(_only_checks(inner) for block in blocks(statement) for inner in block)
    return is_check(statement)
