"""Values that are secrets for where they are kept, whatever they look like."""

import base64
import json
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from urllib.parse import quote

from genesis_cluster.base.secrets.privacy import Secret, find_secrets, merged, replaced

STRETCH = 8
SHORTEST_VALUE = 6
SHORTEST_PASSWORD = 4
# A shorter value counts only as a word of its own.
SHORTEST_INSIDE_WORDS = 10
SHORTEST_FRAGMENT = 6

_SECRET_NAME = re.compile(
    r"(?i)(key|secret|token|pass(word|wd|phrase)?|pwd|auth|credentials?|salt|\bpin|_pin|dsn)(_?\d+|_base)?$"
)
# To hide these would garble ordinary text, and give them away by where they stood.
_COMMON = re.compile(
    r"(?i)true|false|yes|no|on|off|none|null|(en|dis)abled|default|debug|info|warn(ing)?|error|local|dev"
    r"|test(ing)?|development|staging|prod(uction)?|localhost|127\.0\.0\.1|0\.0\.0\.0|utf-?8"
    r"|pass(word)?|secret|admin|root|user|example|postgres(ql)?|mysql|sqlite3?|redis|redacted"
)
_ASSIGNMENT = re.compile(
    r"""(?:\#\s*|-\s+)?(?:export\s+)?["']?(?P<name>[\w.-]+|//[^=\s]+|@[^=\s]+)["']?\s*(?:=|:\s)\s*
    (?:"(?P<double>(?:\\.|[^"\\])*)|'(?P<single>[^']*)|(?P<bare>[^=\s].*))""",
    re.VERBOSE,
)
_NO_VALUE = re.compile(r"[#;\[{}]|-----|.*[:{]$|(export )?[A-Z0-9_]+=$")
# As in .netrc, and as the last field in .pgpass and .htpasswd.
_PASSWORD = re.compile(r"(?:^|\s)password\s+(\S+)|^[^\s:]+:(?:[^\s:]*:)*([^\s:/][^\s:]*)$")
_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_CUT_AFTER = re.compile(r"\.\.\.|…|\n?\[\.\.\.|\[\d+ chars\]|\Z")
_CUT_BEFORE = ("...", "…", "...]\n", " chars]")


@dataclass(frozen=True)
class Value:
    name: str
    text: str

    @property
    def is_credential(self) -> bool:
        """Otherwise it may be a plain setting, such as the project's name."""
        mixed = (run for run in _RUN.findall(self.text) if not (run.isalpha() or run.isdigit()))
        return bool(_SECRET_NAME.search(self.name)) or any(mixed)

    @property
    def is_trivial(self) -> bool:
        """A switch, a port or the like."""
        number = len(self.text) < SHORTEST_VALUE and self.text.isdigit() and not self.is_credential
        return number or not self.text or bool(_COMMON.fullmatch(self.text))


def assignments(text: str) -> Iterator[Value]:
    """The values in a file of any of the usual formats. One that stands alone has no name."""
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(text), dict | list):
            yield from _leaves("", document)
            return
    for line in map(str.strip, text.splitlines()):
        # The last line of a quoted key ends with its padding and the quote.
        ends_a_key = line.endswith(('="', "='")) and line.count(line[-1]) == 1
        if not ends_a_key and (match := _ASSIGNMENT.match(line)):
            bare = re.split(r"\s#", match["bare"] or "")[0].strip()
            yield Value(match["name"], match["double"] or match["single"] or bare)
        elif line and not _NO_VALUE.match(line):
            yield Value("", line.strip("\"',"))
            yield from (Value("password", found[1] or found[2]) for found in _PASSWORD.finditer(line))


class KnownSecrets:
    def __init__(self, values: Iterable[Value] = ()) -> None:
        parts = (part for value in values for part in _parts(value) if not part.is_trivial)
        self._values = {
            part
            for part in parts
            if len(part.text) >= (SHORTEST_PASSWORD if part.is_credential else SHORTEST_VALUE)
        }

    def __bool__(self) -> bool:
        return bool(self._values)

    def in_code(self, text: str) -> list[Secret]:
        """Only credentials. A plain setting that the project's own code spells out is no secret."""
        return merged(secret for form in self._credentials for secret in _whole(form, text))

    def redact(self, output: str) -> str:
        """Also the ends of a value whose middle a test runner has cut out."""
        found = (secret for form in self._forms for find in (_whole, _cut) for secret in find(form, output))
        return replaced(output, merged(found))

    def shows_in(self, text: str) -> bool:
        """Whether it holds a value, or a stretch of a credential in any letter case."""
        folded = text.casefold()
        stretches = (folded[at : at + STRETCH] for at in range(len(folded) - STRETCH + 1))
        return self.redact(text) != text or not self._stretches.isdisjoint(stretches)

    @cached_property
    def _stretches(self) -> set[str]:
        texts = (form.text.casefold() for form in self._credentials)
        return {text[at : at + STRETCH] for text in texts for at in range(len(text) - STRETCH + 1)}

    @cached_property
    def _forms(self) -> list[Value]:
        return _forms_of(self._values)

    @cached_property
    def _credentials(self) -> list[Value]:
        return _forms_of(value for value in self._values if value.is_credential)


def common_length(one: Sequence[object], other: Sequence[object]) -> int:
    """For how long the two begin alike."""
    return sum(takewhile(bool, map(operator.eq, one, other)))


def _leaves(name: str, node: object) -> Iterator[Value]:
    if isinstance(node, dict):
        for key, inner in node.items():
            yield from _leaves(key, inner)
    elif isinstance(node, list):
        for inner in node:
            yield from _leaves(name, inner)
    elif isinstance(node, str | int):
        yield Value(name, str(node))


def _parts(value: Value) -> Iterator[Value]:
    """Each of its lines, and what is a secret by itself, such as the password in a URL."""
    for line in map(str.strip, re.split(r"\r?\n|\\n", value.text)):
        if not line.startswith("-----"):
            yield Value(value.name, line)
            yield Value(value.name, re.sub(r"\\([\"\\$])", r"\1", line))
            for secret in find_secrets(line, by_entropy=False):
                yield Value("password", line[secret.start : secret.end])


def _forms_of(values: Iterable[Value]) -> list[Value]:
    """Each as it is, and as programs commonly print it."""
    forms: dict[str, str] = {}
    for value in sorted(values, key=lambda value: (value.name, value.text)):
        text, data = value.text, value.text.encode(errors="replace")
        spellings = [text, repr(text)[1:-1], repr(data)[2:-1], json.dumps(text)[1:-1], quote(data, safe="")]
        if len(data) >= SHORTEST_INSIDE_WORDS:
            # Base64 depends on the offset. Whole groups of three bytes do not depend on their neighbours.
            groups = (data[skip : len(data) - (len(data) - skip) % 3] for skip in range(3))
            spellings += [data.hex(), *(base64.b64encode(group).decode() for group in groups)]
        for spelling in spellings:
            forms.setdefault(spelling, re.sub(r"\W+", "_", value.name, flags=re.ASCII)[-40:] or "secret")
    return [Value(f"value of {name}", text) for text, name in forms.items()]


def _whole(form: Value, text: str) -> Iterator[Secret]:
    for start in _places(form.text, text):
        end = start + len(form.text)
        joined_before = text[start - 1 : start].isalnum() and text[start - 2 : start] not in ("\\n", "\\t")
        if len(form.text) >= SHORTEST_INSIDE_WORDS or not (joined_before or text[end : end + 1].isalnum()):
            yield Secret(form.name, start, end)


def _cut(form: Value, text: str) -> Iterator[Secret]:
    value = form.text
    if len(value) < SHORTEST_INSIDE_WORDS:
        return
    for start in _places(value[:SHORTEST_FRAGMENT], text):
        end = start + common_length(value, text[start : start + len(value)])
        if _CUT_AFTER.match(text, end):
            yield Secret(form.name, start, end)
    for place in _places(value[-SHORTEST_FRAGMENT:], text):
        end = place + SHORTEST_FRAGMENT
        start = end - common_length(value[::-1], text[max(0, end - len(value)) : end][::-1])
        if not start or text.endswith(_CUT_BEFORE, 0, start):
            yield Secret(form.name, start, end)


def _places(part: str, text: str) -> Iterator[int]:
    place = text.find(part)
    while place >= 0:
        yield place
        place = text.find(part, place + 1)
