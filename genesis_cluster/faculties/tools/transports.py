"""The two ways to a server, each with a limit on the size of a message."""

import os
import pwd
import re
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TextIO

import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from genesis_cluster.faculties.tools.servers import Server

MESSAGE_BYTES = 4 << 20
_REAPER = Path(__file__).with_name("process_reaper.py")


@asynccontextmanager
async def transport(server: Server, folder: Path, errors: TextIO) -> AsyncIterator[Any]:
    """Relative paths start at `folder`. `errors` gets a program's last words."""
    if server.command:
        async with stdio_client(_program(server, folder), errors) as streams:
            yield streams
        return
    headers = {**server.headers, "Accept-Encoding": "identity"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http,
        streamable_http_client(server.url, http_client=http, max_sse_event_size=MESSAGE_BYTES) as streams,
    ):
        http.event_hooks = {"response": [_cap]}
        yield streams


def _program(server: Server, folder: Path) -> StdioServerParameters:
    # The node's own HOME is a scratch folder, where a server would find none of its user's files.
    home = server.env.get("HOME") or pwd.getpwuid(os.getuid()).pw_dir
    command, cwd = (re.sub(r"^~(?=/|$)", lambda _: home, path) for path in (server.command, server.cwd))
    folder /= cwd
    path = server.env.get("PATH") or os.pathsep.join([*os.get_exec_path(), f"{home}/.local/bin"])
    if not (program := shutil.which(str(folder / command) if "/" in command else command, path=path)):
        raise FileNotFoundError(f"there is no program {command!r}; give its full path, and its args apart")
    # As for npx, which looks for the node beside it.
    variables = {"HOME": home, "PATH": f"{Path(program).parent}{os.pathsep}{path}", **server.env}
    arguments = ["-PE", str(_REAPER), str(MESSAGE_BYTES), program, *server.args]
    return StdioServerParameters(command=sys.executable, args=arguments, env=variables, cwd=folder)


async def _cap(response: httpx2.Response) -> None:
    """The SDK limits events, but not plain answers."""
    if response.headers.get("content-encoding", "identity").lower() != "identity":
        raise httpx2.DecodingError("its answer is compressed, though it was asked not to be")
    if response.status_code in (401, 403):
        raise httpx2.TransportError(f"it answered {response.status_code}; check its headers")
    if not (response.is_success and response.headers.get("content-type", "").startswith("text/event-stream")):
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Capped(response.stream)


class _Capped(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MESSAGE_BYTES:
                raise httpx2.ReadError(f"it sent a message of over {MESSAGE_BYTES >> 20} MB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
