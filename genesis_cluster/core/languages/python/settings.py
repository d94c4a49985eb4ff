"""The parts of shared configuration files that decide how Python's tests run."""

import ast
import configparser
import json
import posixpath
import re
import tomllib

from genesis_cluster.base.parsing import parse_python

RUNNER_SECTION = re.compile(r"(tool:)?pytest|tox(:tox)?|testenv.*|unittest|nosetests")


def runner_settings(path: str, content: bytes) -> str | None:
    name = posixpath.basename(path)
    if name.endswith(".py"):
        return _for_django(name, content)
    if name not in ("pyproject.toml", "setup.cfg", "tox.ini"):
        return None
    text = content.decode("utf-8-sig", errors="replace")
    try:
        return json.dumps(_in_pyproject(text) if name == "pyproject.toml" else _in_ini(text), sort_keys=True)
    except (ValueError, TypeError, AttributeError, RecursionError, configparser.Error):
        # With no way to tell its sections apart, all of it counts.
        return text


def _for_django(name: str, content: bytes) -> str | None:
    """All of manage.py, and anywhere else what chooses or defines the runner."""
    is_launcher = name == "manage.py" and b"django" in content
    if not (is_launcher or b"TEST_RUNNER" in content or b"DiscoverRunner" in content):
        return None
    try:
        module = parse_python(content)
    except (SyntaxError, ValueError, RecursionError):
        return content.decode(errors="replace")
    parts = module.body if is_launcher else filter(_concerns_the_runner, module.body)
    return "\n".join(map(ast.dump, parts)) or None


def _concerns_the_runner(statement: ast.stmt) -> bool:
    for node in ast.walk(statement):
        match node:
            case ast.Name("TEST_RUNNER", ast.Store()) | ast.Attribute(_, "TEST_RUNNER", ast.Store()):
                return True
            case ast.Subscript(_, ast.Constant("TEST_RUNNER"), ast.Store()):
                return True
            case ast.ClassDef() if any(ast.unparse(base).endswith("DiscoverRunner") for base in node.bases):
                return True
    return False


def _in_pyproject(text: str) -> object:
    document = tomllib.loads(text)
    tools, plugins = document.get("tool", {}), document.get("project", {}).get("entry-points", {})
    return tools.get("pytest"), tools.get("tox"), plugins.get("pytest11")


def _in_ini(text: str) -> object:
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    parser.read_file(text.splitlines())
    return {key: dict(parser[key]) for key in parser if RUNNER_SECTION.fullmatch(key)}
