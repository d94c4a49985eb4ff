"""Which Python files can reach others through their imports. It reads the text, and errs towards yes."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

_FROM = re.compile(rb"\bfrom[ \t]+(\.*)[ \t]*([\w.]*)[ \t]+import\b[ \t]*(\([^)]*|(?:.*\\\r?\n)*.*)")
_IMPORT = re.compile(rb"(?:^|[:;])[ \t]*import[ \t]+((?:.*\\\r?\n)*.*)", re.MULTILINE)
# As given to `import_module`, `mock.patch`, `pytest_plugins` or `python -m`.
_QUOTED = re.compile(rb"""["']([A-Za-z_][\w./]*)["':]""")
_NAME = re.compile(rb"[\w.]+")
_COMMENT = re.compile(rb"#.*")


def distances(files: Mapping[str, bytes], changed: Collection[str]) -> dict[str, int]:
    """For each file that reaches a changed one, through how many imports. A changed one may be gone."""
    paths = {path for path in (*files, *changed) if path.endswith(".py")}
    # Any folder may be on the import path, so a file answers to each ending of its path.
    named = defaultdict(list)
    for path in paths:
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        named["/" + ".".join(parts)].append(path)
        for start in range(len(parts)):
            named[".".join(parts[start:])].append(path)
    importers = defaultdict(set)
    for path in paths:
        for name in set(_with_packages(path, files.get(path, b""))):
            for imported in named.get(name, ()):
                importers[imported].add(path)
    found = dict.fromkeys(paths.intersection(changed), 0)
    pending = sorted(found)
    for path in pending:
        for importer in importers[path].difference(found):
            found[importer] = found[path] + 1
            pending.append(importer)
    return found


def _with_packages(path: str, text: bytes) -> Iterator[str]:
    for name in set(_mentioned(path, text)):
        while name:
            yield name
            name = name.rpartition(".")[0]


def _mentioned(path: str, text: bytes) -> Iterator[str]:
    """Dotted names. One that begins with a slash is from the repository's root."""
    folders = posixpath.dirname(path).split("/") if "/" in path else []
    if posixpath.basename(path).startswith("test") or path.endswith(("_test.py", "_tests.py")):
        yield from ("/" + ".".join([*folders[:end], "conftest"]) for end in range(len(folders) + 1))
    for dots, module, names in _FROM.findall(text):
        package = folders[: len(folders) + 1 - len(dots)] if dots else []
        for name in _NAME.findall(_COMMENT.sub(b"", names)) or [b""]:
            yield ("/" if dots else "") + ".".join(filter(None, [*package, module.decode(), name.decode()]))
    for names in _IMPORT.findall(text):
        yield from (name.decode() for name in _NAME.findall(_COMMENT.sub(b"", names)))
    for quoted in set(_QUOTED.findall(text)):
        name = quoted.decode().removesuffix(".py").replace("/", ".")
        yield f"{name}.__main__"
