import json
import time
import tomllib
from collections import deque
from collections.abc import Sequence
from pathlib import PurePath
from typing import Annotated, Any

from anyio.from_thread import check_cancelled
from pydantic import Field

from genesis_cluster.base.logs.store import Spool
from genesis_cluster.base.parsing import parse_python
from genesis_cluster.base.safety.scan import Source, scan
from genesis_cluster.base.secrets.privacy import find_secrets
from genesis_cluster.base.secrets.secret_files import without_secret_files
from genesis_cluster.client import Client
from genesis_cluster.client.project import Caller
from genesis_cluster.config import load_settings
from genesis_cluster.frontends.cli.result import result_document
from genesis_cluster.v1.goal_pb2 import State

Repo = Annotated[str, Field(description="The repository's path. Leave out for the current one.")]
Test = Annotated[str, Field(description="A shell command that runs the tests, if the project names none.")]
Targets = Annotated[Sequence[str], Field(description="Ids of the only failing tests that must be mended.")]
Wait = Annotated[float, Field(ge=0, le=3600, description="If the goal takes longer, ask goal_status.")]

# Most MCP clients give up on a call after a minute.
WAIT_SECONDS = 45
POLL_SECONDS = 0.25
LINE_CHARACTERS = 500
MOST_FINDINGS = 100
DATA_PARSERS = {".json": json.loads, ".toml": tomllib.loads}


class WorkTools:
    def __init__(self, client: Client) -> None:
        self._client = client

    def solve(
        self,
        goal: Annotated[str, Field(description="What is wrong or wanted, if the tests do not say.")] = "",
        repo: Repo = "",
        test: Test = "",
        model: Annotated[str, Field(description='"none" for edit search alone.')] = "",
        max_seconds: float | None = None,
        targets: Targets = (),
        wait_seconds: Wait = WAIT_SECONDS,
    ) -> dict[str, Any]:
        """Search for a patch that makes the failing tests pass, and check it in a sandbox.
        No file is changed: apply the returned diff yourself."""
        notes: list[str] = []
        with self._connect(notes, model=model or None, max_seconds=max_seconds) as client:
            started = client.solve(goal, repo=repo or None, test=test or None, targets=targets)
        return self.goal_status(started.id, wait_seconds) | {"notes": notes}

    def verify_patch(
        self,
        patch: Annotated[
            str, Field(description="A unified diff, applied or not. Leave out to judge the working tree.")
        ] = "",
        repo: Repo = "",
        test: Test = "",
        base: Annotated[str, Field(description="A git ref. Leave out for the default branch.")] = "",
        head: Annotated[str, Field(description="A git ref to judge instead of the working tree.")] = "",
        targets: Targets = (),
        wait_seconds: Wait = WAIT_SECONDS,
    ) -> dict[str, Any]:
        """Judge a change, by default your edits, by running the tests with and without it in a sandbox.
        The status is verified, needs_review or rejected, with findings. No file is changed."""
        notes: list[str] = []
        with self._connect(notes) as client:
            started = client.verify(
                patch or None,
                repo=repo or None,
                test=test or None,
                base=base or None,
                head=head or None,
                targets=targets,
            )
        return self.goal_status(started.id, wait_seconds) | {"notes": notes}

    def goal_status(self, id: str, wait_seconds: Wait = 0) -> dict[str, Any]:
        """The state of a goal from solve or verify_patch, and once it is done its patch and evidence."""
        deadline = time.monotonic() + wait_seconds
        while (goal := self._client.show(id)).state != State.STATE_DONE and time.monotonic() < deadline:
            # The SDK cannot stop a tool's thread. It has forty, and does not exit while one runs.
            check_cancelled()
            if goal.missing_keys:
                # Watching supplies the keys that a restarted node has lost.
                next(self._client.watch(id))
            time.sleep(POLL_SECONDS)
        if goal.change:
            goal.patch = without_secret_files(goal.patch)
        return result_document(goal)

    def look_up_log(
        self,
        id: str = "",
        grep: Annotated[str, Field(description="A regular expression.")] = "",
        lines: Annotated[int, Field(ge=1, le=2000)] = 50,
    ) -> dict[str, Any]:
        """The last lines, or the last matching lines, of what `genesis run -- CMD` kept.
        Without an id, list the latest runs."""
        spool = Spool(self._client.home)
        if not id:
            return {
                "logs": [
                    {"id": r.id, "command": r.command, "exit_code": r.exit_code} for r in spool.runs()[:20]
                ]
            }
        run = spool.find(id)
        shown = deque(enumerate(spool.lines(run, grep), 1), lines)
        return {
            "command": run.command,
            "exit_code": run.exit_code,
            "matching": shown[-1][0] if shown else 0,
            "output": "\n".join(f"{number}: {text[:LINE_CHARACTERS]}" for _, (number, text) in shown),
        }

    def scan_code(
        self,
        code: Annotated[str, Field(max_length=2_000_000)],
        filename: Annotated[str, Field(description="Its ending gives the language.")] = "code.py",
    ) -> dict[str, Any]:
        """Check code for syntax errors, dangerous calls and secrets, without running it.
        Syntax is checked for Python, JSON and TOML; calls for Python, JavaScript and shell."""
        suffix, module, syntax = PurePath(filename).suffix.lower(), None, "valid"
        code = code.removeprefix("\ufeff")
        try:
            if suffix in (".py", ".pyi"):
                module = parse_python(code, filename)
                compile(module, filename, "exec", dont_inherit=True)
            elif suffix in DATA_PARSERS:
                DATA_PARSERS[suffix](code)
            else:
                syntax = "not checked"
            hazards = [str(sighting) for sighting in scan([], [Source(filename, code.encode(), module)])]
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            syntax, hazards = f"error: {error or 'nested too deeply'}", []
        found = find_secrets(code)[:MOST_FINDINGS]
        secrets = [f"{secret.kind} on line {code.count(chr(10), 0, secret.start) + 1}" for secret in found]
        return {"syntax": syntax, "hazards": hazards[:MOST_FINDINGS], "secrets": secrets}

    def _connect(self, notes: list[str], **flags: object) -> Client:
        home = self._client.home
        client = Client(home.path, load_settings(home, **flags))
        client.caller = Caller(notes.append, is_agent=True)
        return client
