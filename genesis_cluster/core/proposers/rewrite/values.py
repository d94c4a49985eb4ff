"""What a prompt says of the values that the code had when the test failed."""

import ast
import re
from collections.abc import Mapping, Sequence

from genesis_cluster.base.token_counts import estimate_tokens
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.rewrite.failure_text import code_of, most_relevant, parameters_of
from genesis_cluster.core.proposers.rewrite.regions import Region
from genesis_cluster.core.proposers.source import Function

Values = Mapping[int, Mapping[str, str]]
"""By line: what it reads, and the value of each."""

VALUES_TOKENS = 70
_UNTELLING = re.compile(r"<(?:function|bound method|module|built-in|[\w.]+ object)\b")


def is_evident(problem: Problem, region: Region) -> bool:
    """The test calls the function itself, which has only its arguments, so a recording would add nothing."""
    if not isinstance(function := region.node, Function) or region.indented:
        return False
    if any(isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) for node in ast.walk(function)):
        return False
    test = most_relevant(problem, region)
    return not parameters_of(test) and f"{function.name}(" in code_of(problem, test, brief=True)


def listed(values: Values, suspects: Sequence[int]) -> str:
    """Each name once, as the likeliest suspect that reads it saw it, and as many as there is room for."""
    lines: dict[str, str] = {}
    for name, text in (item for number in suspects for item in values.get(number, {}).items()):
        line = f"{name} = {text}"
        if (
            not _UNTELLING.match(text)
            and estimate_tokens("\n".join([*lines.values(), line])) <= VALUES_TOKENS
        ):
            lines.setdefault(name, line)
    return "\n".join(lines.values())
