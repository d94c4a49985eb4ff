"""A YAML or JSON file whose every value knows its field and line, so that a complaint can name both."""

import difflib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NoReturn

import yaml

from genesis_cluster.errors import InputError

MOST_BYTES = 4 << 20
MOST_VALUES = 1_000_000
DEEPEST = 100
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


@dataclass(frozen=True)
class Entry:
    path: Path
    name: str
    node: yaml.Node
    tally: Iterator[int]
    """Counts the values read, since aliases can make a small file stand for a vast one."""

    def refuse(self, problem: str, advice: str = "docs/experiments.md describes the file.") -> NoReturn:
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
        # JSON escapes an emoji as two halves, which YAML leaves apart.
        return str(self.node.value.strip().encode("utf-16", "surrogatepass").decode("utf-16", "replace"))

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
        if next(self.tally) > MOST_VALUES:
            self.refuse(f"takes the file past {MOST_VALUES:,} values", "Split the experiment.")
        return Entry(self.path, name, node, self.tally)


def read_outline(path: Path) -> Entry:
    def refusal(problem: str, advice: str) -> InputError:
        return InputError("bad_task_file", f"{path}{problem}\n{advice}")

    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise refusal(f" is over {MOST_BYTES >> 20} MB", "Split the experiment.")
        # JSON may be indented with tabs, which YAML forbids.
        root = yaml.compose(
            content.replace(b"\t", b" ") if path.suffix.lower() == ".json" else content, yaml.BaseLoader
        )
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
    if root is None:
        raise refusal(" is empty", "docs/experiments.md describes the file.")
    return Entry(path, "", root, count())
