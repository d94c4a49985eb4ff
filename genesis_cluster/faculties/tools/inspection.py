"""What a forged tool or a skill must pass before it runs at all. Its source is only parsed here."""

import ast
import json
import re
from typing import Any

from genesis_cluster.base.parsing import parse_python
from genesis_cluster.base.safety.scan import Source, scan
from genesis_cluster.base.secrets.privacy import find_secrets
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.tools.arguments import JSON_TYPES, read_arguments
from genesis_cluster.v1.tool_pb2 import Supplier, ToolInfo
from genesis_cluster.v1.trust_pb2 import Realm, Risk

NAME = re.compile(r"(?=.{2,40}$)[a-z][a-z0-9]*(_[a-z0-9]+)*")
RESERVED = {
    *("list", "read", "grep", "edit", "create", "revert", "run", "note", "submit", "plan", "done"),
    *("delete", "rename", "read_web", "forge_tool", "find_tool", "use_tool"),
}
SOURCE_BYTES = 64 << 10
LONGEST_DESCRIPTION = 300
LEAST_EXAMPLES, MOST_EXAMPLES = 2, 100
EXAMPLE_BYTES = 1 << 20


def refusal(problem: str, advice: str) -> InputError:
    return InputError("tool_refused", f"{problem}\n{advice}")


def inspected(draft: ToolInfo, supplier: Supplier.ValueType) -> ToolInfo:
    """Of the draft, only its name, description, source and examples are believed."""
    name, description = draft.name, " ".join(draft.description.split())
    if not NAME.fullmatch(name) or name in RESERVED:
        advice = "Use 2 to 40 small letters, digits and single underscores, and no built-in tool's name."
        raise refusal(f"{name[:60]!r} cannot name a tool", advice)
    if not 0 < len(description) <= LONGEST_DESCRIPTION:
        raise refusal(f"{name} needs a description", f"Give 1 to {LONGEST_DESCRIPTION} characters.")
    if not LEAST_EXAMPLES <= len(draft.examples) <= MOST_EXAMPLES:
        raise refusal(f"{name} needs {LEAST_EXAMPLES} to {MOST_EXAMPLES} examples", "They are its tests.")
    if len(draft.source.encode()) > SOURCE_BYTES or draft.ByteSize() > EXAMPLE_BYTES:
        limits = f"{SOURCE_BYTES >> 10} kB of source, and {EXAMPLE_BYTES >> 20} MB with the examples"
        raise refusal(f"{name} is too large", f"Keep to {limits}.")
    if secrets := find_secrets(draft.source, by_entropy=False):
        raise refusal(f"{name} holds a secret ({secrets[0].kind})", "Take it out.")
    tool = ToolInfo(
        name=name,
        description=description,
        schema=json.dumps(_schema_of(_function(name, draft.source))),
        supplier=supplier,
        realm=Realm.REALM_SANDBOX,
        risk=Risk.RISK_LOW,
        source=draft.source,
    )
    for number, example in enumerate(draft.examples, 1):
        try:
            arguments = json.dumps(read_arguments(tool, example.arguments))
            tool.examples.add(arguments=arguments, result=json.dumps(json.loads(example.result)))
        except (InputError, ValueError, RecursionError) as error:
            raise refusal(f"example {number} does not fit {error}", "Correct it.") from None
    return tool


def _function(name: str, source: str) -> ast.FunctionDef:
    try:
        module = parse_python(source)
        sightings = scan([], [Source(name, source.encode(), module)])
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise refusal(f"{name} is not valid Python: {error}", "Correct it.") from None
    if sightings:
        raise refusal("; ".join(map(str, sightings[:3])), "A tool may only compute from its arguments.")
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    if name not in functions:
        raise refusal(f"the source has no function {name}", "Name the function after the tool.")
    return functions[name]


def _schema_of(function: ast.FunctionDef) -> dict[str, Any]:
    given = function.args
    if given.posonlyargs or given.vararg or given.kwarg:
        raise refusal(f"{function.name} has arguments that cannot be named", "Leave out /, * and **.")
    required = given.args[: len(given.args) - len(given.defaults)]
    required += [
        each for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if not default
    ]
    properties: dict[str, Any] = {}
    for each in (*given.args, *given.kwonlyargs):
        if not (types := _types_in(each.annotation)):
            advice = "Annotate it as str, int, float, bool, list or dict."
            raise refusal(f"the argument {each.arg} of {function.name} has no JSON type", advice)
        properties[each.arg] = {"type": types if types[1:] else types[0]}
        if "array" in types:
            # OpenAI refuses an array without.
            properties[each.arg]["items"] = {}
    return {"type": "object", "properties": properties, "required": [each.arg for each in required]}


def _types_in(annotation: ast.expr | None) -> list[str]:
    match annotation:
        case ast.BinOp(left, ast.BitOr(), right) if (first := _types_in(left)) and (last := _types_in(right)):
            return first + last
        case ast.Subscript(ast.Name("Optional"), inner) if types := _types_in(inner):
            return [*types, "null"]
        case ast.Subscript(outer):
            return _types_in(outer)
        case ast.Constant(None):
            return ["null"]
        case ast.Name(name) if name.lower() in JSON_TYPES:
            return [JSON_TYPES[name.lower()]]
    return []
