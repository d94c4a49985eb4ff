"""What a Python expression refers to, through imports, aliases and `getattr`."""

import ast
from collections import defaultdict
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
IMPORTERS = {"builtins.__import__", "importlib.import_module", "importlib.__import__"}
COMPUTED = "?"


def text(node: ast.AST) -> str | None:
    """The value of a string constant, even one that is spelt as a sum."""
    match node:
        case ast.Constant(value=str(value)):
            return value
        case ast.BinOp(op=ast.Add()) if (right := text(node.right)) and (left := text(node.left)):
            return left + right
    return None


class Scope:
    """The names of one module, class or function. Order is ignored: a name means all it is ever bound to."""

    def __init__(self, owner: ast.AST, parent: "Scope | None" = None) -> None:
        self.owner = owner
        # Code nested in a class does not see the class's names.
        self._parent: Scope | None = (
            parent._parent if parent and isinstance(parent.owner, ast.ClassDef) else parent
        )
        self._bound: defaultdict[str, set[str]] = defaultdict(set)
        self._starred: list[str] = []
        for node in _own_nodes(owner):
            self._bind(node)

    def meanings(self, node: ast.AST) -> set[str]:
        """Dotted names such as `os.system`. Empty for a value that the code itself made."""
        match node:
            case ast.Name(id=name):
                return self._look_up(name)
            case ast.Attribute(value=owner, attr=name):
                return self.members(owner, name)
            case ast.Subscript(value=table, slice=key):
                return self._entries(table, key)
            case ast.Call(func=ast.Attribute(value=table, attr="get"), args=[key, *_]):
                return self._entries(table, key)
            case ast.Call(func=function, args=[first, *rest]):
                called = self.meanings(function)
                if called & IMPORTERS and (module := text(first)):
                    return {module}
                if "builtins.getattr" in called and rest:
                    return self.members(first, text(rest[0]) or COMPUTED)
                if "builtins.vars" in called:
                    return self.members(first, "__dict__")
        return set()

    def members(self, owner: ast.AST, name: str) -> set[str]:
        return {f"{meaning}.{name}" for meaning in self.meanings(owner)}

    def _entries(self, table: ast.AST, key: ast.AST) -> set[str]:
        name = text(key) or COMPUTED
        return {
            name if meaning == "sys.modules" else f"{meaning.removesuffix('.__dict__')}.{name}"
            for meaning in self.meanings(table)
            if meaning in ("sys.modules", "builtins") or meaning.endswith(".__dict__")
        }

    def _look_up(self, name: str) -> set[str]:
        if name in self._bound:
            return self._bound[name]
        if self._parent:
            return self._parent._look_up(name)
        if name == "__builtins__":
            return {"builtins"}
        return {f"{module}.{name}" for module in ["builtins", *self._starred]}

    def _bind(self, node: ast.AST) -> None:
        match node:
            case ast.Import(names=aliases):
                for alias in aliases:
                    package = alias.name.partition(".")[0]
                    self._bound[alias.asname or package].add(alias.name if alias.asname else package)
            case ast.ImportFrom(names=[ast.alias(name="*")], module=str(module), level=0):
                self._starred.append(module)
            case ast.ImportFrom(names=aliases):
                for alias in aliases:
                    origin = "." * node.level + (node.module or "")
                    self._bound[alias.asname or alias.name].add(f"{origin}.{alias.name}")
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.NamedExpr(target=ast.Name(id=name)):
                meanings = self.meanings(node.value)
                self._bound[name] = self._bound[name] | meanings
            case (
                ast.Name(id=name, ctx=ast.Store())
                | ast.arg(arg=name)
                | ast.FunctionDef(name=name)
                | ast.AsyncFunctionDef(name=name)
                | ast.ClassDef(name=name)
            ):
                self._bound.setdefault(name, set())


def _own_nodes(owner: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(owner):
        yield child
        if not isinstance(child, Function | ast.ClassDef):
            yield from _own_nodes(child)
