"""The user's MCP servers, as mcp.json lists them. Only this file can say what a server's tool risks."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, model_validator

from genesis_cluster.errors import InputError
from genesis_cluster.v1.trust_pb2 import Risk

MOST_BYTES = 1 << 20
MOST_SERVERS = 32
_SHAPE = 'Write {"mcpServers": {"NAME": {"command": "PROGRAM", "args": []}}}; see docs/faculties/tools.md.'


class Server(BaseModel):
    """Other fields are ignored, since the file may be shared with other programs."""

    model_config = ConfigDict(coerce_numbers_to_str=True, frozen=True)

    type: Literal["stdio", "http", "streamable-http", "streamableHttp"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = Field("", pattern=r"(?i)^https?://", validation_alias=AliasChoices("url", "serverUrl"))
    headers: dict[str, str] = {}
    disabled: bool = False
    tools: list[str] = ["*"]
    """Those that are used."""
    low_risk: list[str] = Field([], alias="lowRisk")
    high_risk: list[str] = Field([], alias="highRisk")
    seconds: float = Field(60, gt=0, le=3600)
    """For starting, and for each call."""
    per_goal: bool = Field(False, alias="perGoal")
    """Each goal gets a session of its own, since the server keeps state between calls."""

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, entry: object) -> object:
        """Or `high_risk` and `Disabled` would be ignored, as if they were some other program's."""
        if not isinstance(entry, dict):
            return entry
        known = {_folded(name): field.alias or name for name, field in cls.model_fields.items()}
        return {known.get(_folded(key), key): value for key, value in entry.items()}

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("it needs either a command or a url")
        texts = {"command": self.command, "args": " ".join(self.args), "cwd": self.cwd, "url": self.url}
        for name, value in (*texts.items(), *self.env.items(), *self.headers.items()):
            if re.search(r"\$\{.+}", value):
                raise ValueError(f"{name} must hold its value, since the node has none of your variables")
        for name, value in self.headers.items():
            # The HTTP library's own complaint would quote the value.
            if not (value.isascii() and value.isprintable() and value == value.strip()):
                raise ValueError(f"the header {name} has a stray space, or a character that cannot be sent")
        return self

    def misspelt(self, tools: Collection[str]) -> list[str]:
        """The names in this entry that are not among the server's `tools`."""
        named = dict.fromkeys([*self.tools, *self.low_risk, *self.high_risk])
        return [name for name in named if name not in tools and (name != "*" or name not in self.tools)]

    def uses(self, tool: str) -> bool:
        return "*" in self.tools or tool in self.tools

    def risk_of(self, tool: str) -> Risk.ValueType:
        if tool in self.high_risk:
            return Risk.RISK_HIGH
        return Risk.RISK_LOW if tool in self.low_risk else Risk.RISK_MEDIUM


def read_servers(path: Path) -> tuple[dict[str, Server], list[str]]:
    """The servers by name, and what is wrong with the entries that were left out."""
    servers, problems = {}, []
    for name, entry in _entries(path).items():
        try:
            if not (server := Server.model_validate(entry)).disabled:
                servers[name] = server
        except ValidationError as error:
            # Never the value, which may be a secret.
            fault = error.errors()[0]
            where = ".".join(map(str, (name, *fault["loc"])))
            problems.append(f"{path}: {where}: {fault['msg'].removeprefix('Value error, ')}")
    return servers, problems


def _folded(key: str) -> str:
    return re.sub(r"[-_ ]", "", key).lower()


def _entries(path: Path) -> dict[str, object]:
    def refusal(problem: str, advice: str = _SHAPE) -> InputError:
        return InputError("bad_servers", f"{path}{problem}\n{advice}")

    def unrepeated(pairs: list[tuple[str, object]]) -> dict[str, object]:
        fields: dict[str, object] = {}
        for key, value in pairs:
            if fields.setdefault(key, value) != value:
                raise refusal(f" gives {key[:60]!r} twice", "Remove one.")
        return fields

    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise refusal(f" is over {MOST_BYTES >> 20} MB")
        document = json.loads(content, object_pairs_hook=unrepeated) if content.strip() else {}
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise refusal(f" cannot be read: {error.strerror}") from None
    except json.JSONDecodeError as error:
        advice = "Write plain JSON, with no comments and no comma after the last item."
        raise refusal(f", line {error.lineno}, column {error.colno}: {error.msg}", advice) from None
    except (ValueError, RecursionError):
        raise refusal(" is not JSON text", "Save it as UTF-8.") from None
    match document:
        case {"mcpServers": dict(entries)} | {"servers": dict(entries)}:
            if len(entries) > MOST_SERVERS:
                raise refusal(f" lists over {MOST_SERVERS} servers", "Remove some.")
            return entries
        case dict() if not document:
            return {}
    raise refusal(' has no "mcpServers" object')
