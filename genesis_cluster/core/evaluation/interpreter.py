"""Questions that only the project's Python can answer, asked inside a sandbox."""

import ast
import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from genesis_cluster.base.parsing import parse_literal, parse_python
from genesis_cluster.core.evaluation.dependencies import installed_packages
from genesis_cluster.core.sandbox.suite import Suite
from genesis_cluster.v1.workspace_pb2 import FileState

SECONDS = 30

PARSE = """
import ast, json, sys
def plain(value):
    if isinstance(value, ast.AST):
        return {"node": type(value).__name__, "fields": {k: plain(v) for k, v in ast.iter_fields(value)}}
    return [plain(item) for item in value] if isinstance(value, list) else ascii(value)
tree = plain(ast.parse(open(sys.argv[1], "rb").read()))
with open(sys.argv[2], "w") as answer:
    json.dump(tree, answer)
"""

FIND = """
import importlib.util, sys
for name in sys.argv[1:]:
    try:
        found = importlib.util.find_spec(name)
    except ModuleNotFoundError as error:
        found = not (name + ".").startswith("%s." % error.name)
    except Exception:
        found = True
    if not found:
        print("\\nmissing", name)
"""


@dataclass(frozen=True)
class Interpreter:
    suite: Suite
    changes: Sequence[FileState]

    def parse(self, source: bytes) -> ast.Module | str:
        try:
            return parse_python(source)
        except SyntaxError as error:
            # The project's Python may know syntax that ours does not.
            return self._parse_there(source) or f"{error.msg} (line {error.lineno})"
        except (ValueError, RecursionError, MemoryError) as error:
            return str(error) or "too deeply nested"

    def missing(self, modules: Sequence[str]) -> list[str]:
        suite = self.suite
        if not (python := suite.workspace.environment.interpreter):
            return []
        with suite.sandbox.open(suite.tree.path, suite.workspace, self.changes, suite.cancel) as box:
            lines = box.run(shlex.join([python, "-c", FIND, *modules]), {}, SECONDS).output.splitlines()
        return [module for module in modules if f"missing {module}" in lines]

    def installed(self) -> dict[str, str]:
        return installed_packages(self.suite)

    def _parse_there(self, source: bytes) -> ast.Module | None:
        suite = self.suite
        if not (python := suite.workspace.environment.interpreter):
            return None
        # With -I -S and no patch applied, none of the project's code runs, so the answer can be trusted.
        with suite.sandbox.open(suite.tree.path, suite.workspace, (), suite.cancel) as box:
            question, answer = box.exchange / "source", box.exchange / "tree.json"
            question.write_bytes(source)
            command = shlex.join([python, "-I", "-S", "-c", PARSE, str(question), str(answer)])
            if box.run(command, {}, SECONDS).code:
                return None
            module: ast.Module = _rebuilt(json.loads(answer.read_bytes()))
            return module


def _rebuilt(value: Any) -> Any:
    if isinstance(value, list):
        return [_rebuilt(item) for item in value]
    if isinstance(value, str):
        try:
            return parse_literal(value)
        except ValueError:
            return ...  # Ellipsis and infinity have no literal repr.
    # Nodes and fields that our `ast` lacks are kept, so that rules still walk through them.
    known = getattr(ast, value["node"], ast.expr)
    node = type(value["node"], (known,), {"_fields": tuple(value["fields"])})()
    vars(node).update({name: _rebuilt(field) for name, field in value["fields"].items()})
    return node
