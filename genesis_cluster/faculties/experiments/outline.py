"""A YAML or JSON file whose every value knows its field and line, so that a complaint can name both."""

import difflib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NoReturn

import yaml
from yaml.composer import Composer

from genesis_cluster.errors import InputError

MOST_BYTES = 4 << 20
MOST_VALUES = 1_000_000
DEEPEST = 100
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_JSON_ESCAPE = re.compile(rb"\\(?:(u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})|.)")


class _Loader(Composer, yaml.CBaseLoader):
    """libyaml's parser, for its speed, under PyYAML's composer: the compiled one crashes on deep nesting."""

    def __init__(self, content: bytes) -> None:
        Composer.__init__(self)
        yaml.CBaseLoader.__init__(self, content)


@dataclass(frozen=True)
class Entry:
    path: Path
    name: str
    node: yaml.Node

    def refuse(
        self, problem: str, advice: str = "docs/faculties/experiments.md describes the file."
    ) -> NoReturn:
        where = f"{self.path}, line {self.node.start_mark.line + 1}"
        raise InputError("bad_task_file", f"{where}: {self.name[-120:] or 'the file'} {problem}\n{advice}")

    def fields(self, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, "Entry"]:
        found = {}
        for key, entry in self._pairs():
            name = key.text().lower().replace("-", "_")
            if name not in (known := [*required, *optional]):
                near = difflib.get_close_matches(name, known, n=1)
                key.refuse(
                    "is not a field here",
                    f"Did you mean '{near[0]}'?" if near else f"Use {', '.join(known)}.",
                )
            if name in found:
                key.refuse("is given twice", "Remove one.")
            found[name] = entry
        for name in required:
            if name not in found:
                self.refuse(f"lacks the field '{name}'")
        return found

    def items(self) -> list["Entry"]:
        if not isinstance(self.node, yaml.SequenceNode):
            self.refuse("must be a list")
        return [self._child(f"{self.name}[{number}]", node) for number, node in enumerate(self.node.value)]

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode) or not self.node.value.strip():
            self.refuse("must be text")
        return str(self.node.value.strip())

    def number(self, least: float, most: float, *, whole: bool = False) -> float:
        with suppress(ValueError, TypeError):
            if least <= (value := float(self.node.value)) <= most and (value.is_integer() or not whole):
                return value
        return self.refuse(f"must be a {'whole ' * whole}number from {least:,} to {most:,}")

    def flag(self) -> bool:
        if not isinstance(value := self.value(), bool):
            self.refuse("must be true or false")
        return value

    def value(self, depth: int = 0) -> object:
        """As JSON reads it: `no` and `2024-01-01` are text."""
        if depth > DEEPEST:
            self.refuse(f"is nested more than {DEEPEST} deep", "Flatten it.")
        if isinstance(self.node, yaml.SequenceNode):
            return [entry.value(depth + 1) for entry in self.items()]
        if isinstance(self.node, yaml.MappingNode):
            return {key.node.value: entry.value(depth + 1) for key, entry in self._pairs()}
        assert isinstance(self.node, yaml.ScalarNode)
        text = self.node.value
        if self.node.style:
            return text
        try:
            number = json.loads(text, parse_constant=str)
            json.dumps(number, allow_nan=False)
        except ValueError:
            return _WORDS.get(text.lower(), text)
        return number

    def _pairs(self) -> Iterator[tuple["Entry", "Entry"]]:
        if not isinstance(self.node, yaml.MappingNode):
            self.refuse("must be a set of fields, each written `name: value`")
        for key, node in self.node.value:
            if not isinstance(key, yaml.ScalarNode):
                self._child(self.name, key).refuse("has a field whose name is not text")
            name = f"{self.name}.{key.value}".removeprefix(".")
            yield self._child(name, key), self._child(name, node)

    def _child(self, name: str, node: yaml.Node) -> "Entry":
        return Entry(self.path, name, node)


def _count_values(path: Path, node: yaml.Node, counted: dict[yaml.Node, int]) -> int:
    """As if aliases were written out, since they can make a small file stand for a vast one."""
    if isinstance(node, yaml.ScalarNode):
        return 1
    if node not in counted:
        counted[node] = 0
        inner = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        counted[node] = 1 + sum(_count_values(path, each, counted) for each in inner)
    if not counted[node]:
        Entry(path, "a value", node).refuse("is nested inside itself", "Remove the alias.")
    if counted[node] > MOST_VALUES:
        Entry(path, "", node).refuse(f"holds over {MOST_VALUES:,} values", "Split the experiment.")
    return counted[node]


def _as_yaml(content: bytes) -> bytes:
    """JSON may be indented with tabs, and escapes an emoji as two halves. YAML forbids both."""

    def joined(escape: re.Match[bytes]) -> bytes:
        return str(json.loads(b'"%s"' % escape[0])).encode() if escape[1] else escape[0]

    return _JSON_ESCAPE.sub(joined, content.replace(b"\t", b" "))


def read_outline(path: Path) -> Entry:
    def refusal(problem: str, advice: str) -> InputError:
        return InputError("bad_task_file", f"{path}{problem}\n{advice}")

    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise refusal(f" is over {MOST_BYTES >> 20} MB", "Split the experiment.")
        root = _Loader(_as_yaml(content) if path.suffix.lower() == ".json" else content).get_single_node()
        if root is None:
            raise refusal(" is empty", "docs/faculties/experiments.md describes the file.")
        _count_values(path, root, {})
    except OSError as error:
        raise refusal(f" cannot be read: {error.strerror}", "Name an experiment's file.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise refusal(f", line {line}: {problem}", "Write YAML or JSON, indented with spaces.") from None
    except yaml.YAMLError as error:
        raise refusal(f" is not text: {str(error).splitlines()[0]}", "Save it as UTF-8.") from None
    except RecursionError:
        raise refusal(f" is nested more than {DEEPEST} deep", "Flatten it.") from None
    return Entry(path, "", root)
