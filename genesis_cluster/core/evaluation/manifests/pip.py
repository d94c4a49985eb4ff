"""Requirements as pip and setuptools read them: requirements files, setup.cfg and setup.py."""

import ast
import configparser
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from genesis_cluster.base.parsing import parse_python
from genesis_cluster.core.evaluation.manifests.declared import Declared, Role
from genesis_cluster.core.evaluation.manifests.ranges import pep440_range

_URL = re.compile(r"(?!file:)[\w+]+://\S+")
_EGG = re.compile(r"[#&]egg=([\w.-]+)")
_COMMENT = re.compile(r"(^|\s)#.*")
_OPTIONS = re.compile(r"^(-e|--editable)[\s=]*|\s--[a-z].*")
_MISTYPED = re.compile(r"([A-Za-z0-9][\w.-]*)(?:\[[^\]]*\])?\s*([=<>~!^].*)")
_KEYWORDS = {
    "install_requires": Role.RUN_TIME,
    "python_requires": Role.RUN_TIME,
    "tests_require": Role.OTHER,
    "extras_require": Role.OTHER,
}


def read_requirement(text: str, role: Role, line: int = 0) -> Iterator[Declared]:
    """Nothing for an option, a path or prose. No version meets a range that pip would refuse."""
    text = _OPTIONS.sub("", _COMMENT.sub("", text).strip()).strip()
    if url := _URL.match(text):
        name = canonicalize_name(egg[1]) if (egg := _EGG.search(text)) else url[0]
        yield Declared(name, text, url[0], role, None, text.partition("; ")[2], line=line)
        return
    try:
        parsed = Requirement(text)
    except InvalidRequirement:
        if mistyped := _MISTYPED.fullmatch(text):
            yield Declared(canonicalize_name(mistyped[1]), text, mistyped[2], role, None, line=line)
        return
    yield Declared(
        canonicalize_name(parsed.name),
        text,
        parsed.url or str(parsed.specifier),
        role,
        None if parsed.url else pep440_range(parsed.specifier),
        str(parsed.marker or ""),
        line=line,
    )


def without_project(declared: Iterable[Declared], project: object) -> list[Declared]:
    """A project names itself to gather its own extras."""
    return [each for each in declared if each.name != canonicalize_name(str(project or ""))]


def read_requirements_file(text: str, role: Role) -> Iterator[Declared]:
    pending, first = "", 0
    for number, line in enumerate([*text.splitlines(), ""], 1):
        first = first or number
        pending += _COMMENT.sub("", line).rstrip()
        if pending.endswith("\\"):
            pending = pending[:-1]
        else:
            yield from read_requirement(pending, role, first)
            pending, first = "", 0


def read_setup_cfg(text: str) -> list[Declared]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_file(text.splitlines(), "setup.cfg")
    found: list[Declared] = []
    for keyword, role in _KEYWORDS.items():
        if parser.has_section(f"options.{keyword}"):
            values = list(parser[f"options.{keyword}"].values())
        else:
            values = [parser.get("options", keyword, fallback="")]
        for value in values:
            # On a single line a semicolon separates requirements, and begins no marker.
            for item in value.split("\n" if "\n" in value else ";"):
                found += _setuptools_requirement(keyword, item, role)
    return without_project(found, parser.get("metadata", "name", fallback=""))


def read_setup_py(text: str) -> list[Declared]:
    nodes = list(ast.walk(parse_python(text)))
    variables = {
        target.id: node.value
        for node in nodes
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
        if isinstance(target, ast.Name)
    }
    found: list[Declared] = []
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        given = {keyword.arg: keyword.value for keyword in call.keywords}
        declared = [
            replace(each, marker=" and ".join(f"({part})" for part in (each.marker, marker) if part))
            for keyword, role in _KEYWORDS.items()
            for value, line, marker in _literals(given.get(keyword), dict(variables))
            for offset, item in enumerate(value.split("\n"))
            for each in _setuptools_requirement(keyword, item, role, line + offset)
        ]
        names = _literals(given.get("name"), dict(variables))
        found += without_project(declared, next((value for value, _, _ in names), ""))
    return found


def _setuptools_requirement(keyword: str, text: str, role: Role, line: int = 0) -> Iterator[Declared]:
    if text.strip():
        yield from read_requirement(f"python{text}" if keyword == "python_requires" else text, role, line)


def _literals(node: ast.AST | None, variables: dict[str, ast.expr]) -> Iterator[tuple[str, int, str]]:
    """Each string with its line, and the marker of an `extra:marker` key. A variable is followed once."""
    children: Mapping[ast.AST | None, str] = {}
    match node:
        case ast.Constant(value=str(value)):
            yield value, node.lineno, ""
        case ast.Name():
            children = {variables.pop(node.id, None): ""}
        case ast.List() | ast.Tuple() | ast.Set() | ast.Starred() | ast.BinOp(op=ast.Add()):
            children = dict.fromkeys(ast.iter_child_nodes(node), "")
        case ast.Call(func=ast.Name(id="dict")):
            children = {keyword.value: "" for keyword in node.keywords}
        case ast.Dict():
            keys = (str(key.value) if isinstance(key, ast.Constant) else "" for key in node.keys)
            children = {item: key.partition(":")[2] for key, item in zip(keys, node.values, strict=True)}
    for child, marker in children.items():
        for text, line, inner in _literals(child, variables):
            yield text, line, inner or marker
