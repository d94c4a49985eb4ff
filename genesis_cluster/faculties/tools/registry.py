"""Forged tools and skills on disk: for each a folder with its source, and a record with its signature."""

import json
import shutil
from pathlib import Path
from threading import RLock

from google.protobuf import json_format

from genesis_cluster.base import stages
from genesis_cluster.base.home import Home
from genesis_cluster.base.signing import is_signed, sign
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.tools.inspection import NAME
from genesis_cluster.stored.tool_pb2 import ToolRecord
from genesis_cluster.v1.dream_pb2 import Stage
from genesis_cluster.v1.tool_pb2 import ToolInfo

MOST_TOOLS = 20
"""In use. As many retired ones are kept to look at."""
SOURCE, RECORD = "tool.py", "record.json"
PURPOSE = "tool"


class Registry:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._lock = RLock()

    def tools(self) -> tuple[list[ToolInfo], list[str]]:
        """The most recently used first; and what is wrong with the rest."""
        tools, problems = [], []
        with self._lock:
            for record in sorted(self._home.tools.glob(f"*/{RECORD}")):
                try:
                    tools.append(self.get(record.parent.name))
                except InputError as error:
                    problems.append(error.message.replace("\n", ". "))
        return sorted(tools, key=lambda tool: -tool.last_used.ToNanoseconds()), problems

    def get(self, name: str) -> ToolInfo:
        """Read afresh, and only if its signature holds."""
        with self._lock:
            folder = self._folder(name)
            try:
                record = json_format.Parse((folder / RECORD).read_bytes(), ToolRecord())
                record.tool.source = (folder / SOURCE).read_bytes().decode()
            except (OSError, ValueError, json_format.ParseError):
                record = ToolRecord()
        if record.tool.name != name or not is_signed(
            self._home, PURPOSE, _signed_part(record.tool), record.signature
        ):
            raise InputError(
                "tool_altered",
                f"{name} does not match its signature\nInstall it again, or `genesis tools remove {name}`.",
            )
        return record.tool

    def add(self, tool: ToolInfo) -> list[str]:
        """Sign one that has passed its checks. Returns the names of those that were retired to make room."""
        with self._lock:
            (self._home.tools / tool.name).mkdir(mode=0o700, parents=True, exist_ok=True)
            self._home.write_private(self._home.tools / tool.name / SOURCE, tool.source)
            tool.stage = _stage_of(tool)
            tool.last_used.GetCurrentTime()
            self._write(tool)
            tools = self.tools()[0]
            surplus = [each for each in tools if each.stage != Stage.STAGE_RETIRED][MOST_TOOLS:]
            for each in surplus:
                each.stage = Stage.STAGE_RETIRED
                self._write(each)
            for each in [each for each in tools if each.stage == Stage.STAGE_RETIRED][MOST_TOOLS:]:
                self.remove(each.name)
        return [each.name for each in surplus]

    def note_use(self, name: str, *, worked: bool | None) -> None:
        """None if the run says nothing about the tool."""
        with self._lock:
            tool = self.get(name)
            tool.successes += worked is True
            tool.failures += worked is False
            tool.last_used.GetCurrentTime()
            if tool.stage != Stage.STAGE_RETIRED:
                tool.stage = _stage_of(tool)
            self._write(tool)

    def remove(self, name: str) -> None:
        with self._lock:
            shutil.rmtree(self._folder(name))

    def _folder(self, name: str) -> Path:
        if not (NAME.fullmatch(name) and (self._home.tools / name / RECORD).exists()):
            raise InputError(
                "unknown_tool",
                f"there is no forged tool or skill {name[:64]!r}\n`genesis tools list` lists them.",
            )
        return self._home.tools / name

    def _write(self, tool: ToolInfo) -> None:
        record = ToolRecord(tool=tool, signature=sign(self._home, PURPOSE, _signed_part(tool)))
        record.tool.ClearField("source")
        self._home.write_private(self._home.tools / tool.name / RECORD, json_format.MessageToJson(record))


def _stage_of(tool: ToolInfo) -> Stage.ValueType:
    """Its examples count as one success."""
    return stages.stage(1 + tool.successes, tool.failures)


def _signed_part(tool: ToolInfo) -> bytes:
    return json.dumps(json_format.MessageToDict(tool), sort_keys=True).encode()
