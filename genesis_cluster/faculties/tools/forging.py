"""Has a model write a tool and its examples. Whether that is kept is decided elsewhere."""

import ast
import json
from collections.abc import Callable
from contextlib import suppress
from threading import Event

from genesis_cluster.base.parsing import parse_literal, parse_python
from genesis_cluster.base.token_counts import prompt_tokens
from genesis_cluster.core.ports import Model
from genesis_cluster.core.proposers.rewrite.replies import Unusable, clean, code_blocks
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.tools.inspection import LONGEST_DESCRIPTION
from genesis_cluster.internal.model_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, Prompt, Sample, Turn
from genesis_cluster.v1.tool_pb2 import ToolExample, ToolInfo, ToolOutcome

ATTEMPTS = 3
SYSTEM = """\
You write one small, reusable Python function. Use the standard library only, and no files, network or \
other programs. Annotate each argument as str, int, float, bool, list or dict, and return such a value. \
Raise ValueError for bad input. Reply with one code block: the function, then three asserts on literals."""
# A small model follows an exchange that it is shown better than any rule.
_SHOWN = (
    Turn(text="Count the words in a text."),
    Turn(
        role=ROLE_ASSISTANT,
        text='''```python
def count_words(text: str) -> int:
    """Count the words in a text."""
    return len(text.split())

assert count_words("a b") == 2
assert count_words(" one ") == 1
assert count_words("") == 0
```''',
    ),
)


def forge(model: Model, purpose: str, admit: Callable[[ToolInfo], ToolOutcome], cancel: Event) -> ToolOutcome:
    """`admit` raises an InputError for a tool that it refuses, and the model is told why."""
    setback: list[Turn] = []
    problem = "it was interrupted"
    for attempt in range(ATTEMPTS):
        prompt = Prompt(name="forge", temperature=0.2 + 0.3 * attempt, seed=attempt)
        prompt.max_output_tokens = min(model.context_tokens // 4, 4096)
        prompt.turns.extend([Turn(role=ROLE_SYSTEM, text=SYSTEM), *_SHOWN, Turn(text=purpose), *setback])
        if setback and prompt_tokens(prompt) + prompt.max_output_tokens > model.context_tokens:
            del prompt.turns[-len(setback) :]
        reply = clean(next(iter(model.complete(prompt, cancel).samples), Sample()).text)
        if cancel.is_set():
            break
        try:
            return admit(read_tool(reply, purpose))
        except (Unusable, InputError) as refusal:
            problem = str(refusal)
            again = Turn(text=f"Refused: {problem}\nReply with the whole code block again.")
            setback = [Turn(role=ROLE_ASSISTANT, text=reply.strip() or "(nothing)"), again]
    return ToolOutcome(text=f"the model wrote no tool that passes. At last: {problem}", failed=True)


def read_tool(reply: str, purpose: str) -> ToolInfo:
    """The tool is the function that the asserts call. They become data, and are never run as code."""
    code = "\n".join(line for block in code_blocks(reply) for line in block) or reply
    try:
        module = parse_python(code)
        kept = ast.Module([node for node in module.body if _belongs(node)], [])
        source = ast.unparse(kept) + "\n"
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise Unusable(f"The code is not valid Python: {error}.") from None
    functions = {node.name: node for node in kept.body if isinstance(node, ast.FunctionDef)}
    examples: dict[str, list[ToolExample]] = {name: [] for name in functions}
    for node in ast.walk(module):
        match node:
            case ast.Assert(ast.Compare(ast.Call(ast.Name(name)) as call, [ast.Eq() | ast.Is()], [result])):
                with suppress(KeyError, ValueError, TypeError):
                    examples[name].append(_example(functions[name], call, result))
    if not any(examples.values()):
        raise Unusable("There is no function with lines such as: assert f(1) == 2")
    name = max(reversed(examples), key=lambda each: len(examples[each]))
    description = (ast.get_docstring(functions[name]) or purpose).partition("\n\n")[0]
    description = description.encode(errors="replace").decode()[:LONGEST_DESCRIPTION]
    return ToolInfo(name=name, description=description, source=source, examples=examples[name])


def _belongs(node: ast.stmt) -> bool:
    """All else is a test or a demonstration."""
    if isinstance(node, ast.FunctionDef):
        return not node.name.startswith("test_")
    return isinstance(node, ast.Import | ast.ImportFrom | ast.ClassDef | ast.Assign | ast.AnnAssign)


def _example(function: ast.FunctionDef, call: ast.Call, result: ast.expr) -> ToolExample:
    given = dict(zip((each.arg for each in function.args.args), call.args, strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    arguments = {name: parse_literal(value) for name, value in given.items()}
    return ToolExample(arguments=json.dumps(arguments), result=json.dumps(parse_literal(result)))
