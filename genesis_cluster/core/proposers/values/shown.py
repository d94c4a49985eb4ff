"""Values for a model to read."""

import ast
import re
from collections.abc import Collection
from functools import partial

from genesis_cluster.core.ports import Problem, ProposerRuns
from genesis_cluster.core.proposers.failures import failing_tests
from genesis_cluster.core.proposers.source import Function, Sources, last_line, own_nodes, statements
from genesis_cluster.core.proposers.values.value import RETURNED
from genesis_cluster.core.proposers.values.watching import variables_of, watched
from genesis_cluster.internal.values_pb2 import RecordRequest

MOST_VISITS = 8
LONGEST = 60
_QUOTED = re.compile(r"""(['"])(?:\\.|(?!\1).)*(?:\1|$)""")
_WORD = re.compile(r"(?<!\\)\w{4,}")


def shown_values(
    problem: Problem, runs: ProposerRuns, path: str, lines: Collection[int]
) -> dict[int, dict[str, str]]:
    """For each of these lines that begins a statement: the variables and attributes that it reads.

    They are from the last recorded visit by the first failing test that runs one of the lines.
    """
    source = Sources(problem.files).get(path)
    failing = (test for test in failing_tests(problem) if path in test.coverage)
    test = next((test for test in failing if set(test.coverage[path].numbers) & set(lines)), None)
    if not source or not test:
        return {}
    request = RecordRequest(tests=[test.id], most_visits=MOST_VISITS, described=True)
    for function in statements(source.tree):
        if isinstance(function, Function) and any(function.lineno <= n <= last_line(function) for n in lines):
            request.functions.append(watched(source, function, partial(_read, set(variables_of(function)))))
    recording = runs.record(request)
    shown_anyway = (
        problem.files.get(test.path, b"").decode(errors="replace"),
        source.text,
        test.id,
        test.message,
    )
    known = " ".join(shown_anyway).casefold()
    return {
        visit.line: {
            term: _short(recording.values[at].text, known)
            for term, at in sorted(visit.values.items())
            if term != RETURNED
        }
        for visit in recording.visits
        if visit.line in lines and visit.values
    }


def _read(variables: set[str], statement: ast.stmt) -> list[str]:
    nodes = list(own_nodes(statement))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    terms = []
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Load()) if name in variables - {"self", "cls"}:
                terms.append(name)
            case ast.Attribute(value=ast.Name(id=name), ctx=ast.Load()) if name in variables:
                terms += [] if node in called else [ast.unparse(node)]
    return list(dict.fromkeys(terms))


def _short(text: str, known: str) -> str:
    """A word that the code and the test do not spell may have come from a file of secrets."""

    def hidden(word: re.Match[str]) -> str:
        return word[0] if word[0].casefold() in known else "..."

    text = _QUOTED.sub(lambda string: _WORD.sub(hidden, string[0]), text)
    return text if len(text) <= LONGEST else f"{text[: LONGEST - 3]}..."
