"""Rough types of expressions. They only steer the search, so a guess is enough and "" means unknown."""

import ast
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from genesis_cluster.core.proposers.values.value import Value


class Kind(NamedTuple):
    name: str = ""
    item: str = ""


UNKNOWN, NUMBER, TEXT, BOOL = Kind(), Kind("number"), Kind("str", "str"), Kind("bool")
COLLECTIONS = ("str", "list", "set", "dict")

_RESULTS = {
    name: kind
    for kind, names in {
        NUMBER: "int float len abs sum round ord pow count index find rfind floor ceil sqrt",
        TEXT: "str chr bin hex repr join lower upper strip lstrip rstrip replace format title decode",
        BOOL: "bool any all isinstance hasattr startswith endswith isdigit isalpha isupper islower isspace",
        Kind("list", "str"): "split rsplit splitlines",
        Kind("list", "number"): "range",
        Kind("list", "list"): "zip enumerate items",
        Kind("list"): "list tuple sorted reversed map filter keys values sequence iterable",
        Kind("set"): "set frozenset",
        Kind("dict"): "dict counter defaultdict mapping",
        Kind("none"): "append extend sort reverse insert print",
    }.items()
    for name in names.split()
}
_CLASSES = {"bool": BOOL, "str": TEXT, "bytes": TEXT, "dict": Kind("dict")}
_CLASSES |= dict.fromkeys(("int", "float", "Decimal", "Fraction"), NUMBER)
_CLASSES |= dict.fromkeys(("list", "tuple", "deque", "range"), Kind("list"))
_CLASSES |= dict.fromkeys(("set", "frozenset"), Kind("set"))


def called(node: ast.AST) -> str:
    """The last part of a call's name."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return ""


def item_of(kind: Kind) -> Kind:
    return TEXT if kind.item == "str" else UNKNOWN if kind.name == "object" else Kind(kind.item)


def seen_as(values: Iterable[Value]) -> Kind:
    """The one kind that recorded values have, None aside. An "object" has its class for an item."""
    kinds = {_kind_of(value) for value in values if not value.is_none}
    names, items = {kind.name for kind in kinds}, {kind.item for kind in kinds} - {""}
    return Kind(names.pop(), items.pop() if len(items) == 1 else "") if len(names) == 1 else UNKNOWN


def _kind_of(value: Value) -> Kind:
    kind = next((_CLASSES[name] for name in value.classes if name in _CLASSES), None)
    if kind and kind.name in ("list", "set") and value.members:
        return Kind(kind.name, "str" if value.members[0][0] in "'\"" else "number")
    # Many other things can be measured, or walked through, as a list can.
    return kind or (Kind("object", value.classes[-1]) if value.classes and value.length is None else UNKNOWN)


def annotated(node: ast.expr | None) -> Kind:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return _RESULTS.get(name.lower(), UNKNOWN)
        case ast.Subscript(value=container, slice=item) if (outer := annotated(container)).name:
            return Kind(outer.name, annotated(item).name)
    return UNKNOWN


def infer(node: ast.AST, names: Mapping[str, Kind]) -> Kind:
    match node:
        case ast.Name(id=name):
            return names.get(name, UNKNOWN)
        case ast.Attribute(value=ast.Name(id=receiver), attr=name):
            return names.get(f"{receiver}.{name}", UNKNOWN)
        case ast.Constant(value=bool()) | ast.Compare() | ast.UnaryOp(op=ast.Not()):
            return BOOL
        case ast.Constant(value=str()) | ast.JoinedStr():
            return TEXT
        case ast.Constant(value=int() | float()) | ast.UnaryOp():
            return NUMBER
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return Kind("list", infer(items[0], names).name if items else "")
        case ast.ListComp(elt=item) | ast.GeneratorExp(elt=item):
            return Kind("list", infer(item, names).name)
        case ast.Set() | ast.SetComp():
            return Kind("set")
        case ast.Dict() | ast.DictComp():
            return Kind("dict")
        case ast.IfExp(body=first) | ast.BoolOp(values=[*_, first]):
            return infer(first, names)
        case ast.BinOp(left=left, op=op, right=right):
            kinds = infer(left, names), infer(right, names)
            plain = NUMBER if NUMBER in kinds or not isinstance(op, ast.Add | ast.BitOr) else UNKNOWN
            return next((kind for kind in kinds if kind.name in COLLECTIONS), plain)
        case ast.Subscript(value=value, slice=index):
            kind = infer(value, names)
            return kind if isinstance(index, ast.Slice) else UNKNOWN if kind.name == "dict" else item_of(kind)
        case ast.Call(args=[first, *rest]) if called(node) in ("min", "max"):
            return infer(first, names) if rest else item_of(infer(first, names))
        case ast.Call(args=[first]) if called(node) in ("list", "tuple", "sorted", "reversed", "set"):
            return Kind(_RESULTS[called(node)].name, infer(first, names).item)
    return _RESULTS.get(called(node).lower(), UNKNOWN)


def likeness(a: Kind, b: Kind) -> float:
    """How likely it is that a value of one kind can stand in for the other."""
    if not a.name or not b.name:
        return 0.5
    if a.name == b.name:
        return 0.4 if a.item and b.item and a.item != b.item else 1
    return 0.1 if a.name in COLLECTIONS and b.name in COLLECTIONS else 0
