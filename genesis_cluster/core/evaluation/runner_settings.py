"""The parts of shared configuration files that decide how tests run."""

import configparser
import json
import re
import tomllib
from pathlib import PurePosixPath

RUNNER_SECTION = re.compile(r"(tool:)?pytest|tox(:tox)?|testenv.*|unittest|nosetests")


def runner_settings(path: str, content: bytes | None) -> object:
    """A value to compare with that of another version of the file. None if no runner reads the file."""
    name = PurePosixPath(path).name
    text = (content or b"").decode("utf-8-sig", errors="replace")
    try:
        if name == "pyproject.toml":
            document = tomllib.loads(text)
            tools, plugins = document.get("tool", {}), document.get("project", {}).get("entry-points", {})
            return tools.get("pytest"), tools.get("tox"), plugins.get("pytest11")
        if name in ("setup.cfg", "tox.ini"):
            parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
            parser.read_string(text)
            return {key: dict(parser[key]) for key in parser if RUNNER_SECTION.fullmatch(key)}
        if name == "package.json":
            document = json.loads(text or "{}")
            return [document.get(runner) for runner in ("jest", "mocha", "ava")]
    except (ValueError, AttributeError, configparser.Error):
        # With no way to tell its sections apart, all of it counts.
        return text
    return None
