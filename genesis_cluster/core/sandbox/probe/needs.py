"""Finds what a failing test reached for outside the repository, and did not get."""

from __future__ import annotations

import errno
import os
import re
from json import dumps
from traceback import walk_stack, walk_tb
from types import CodeType, FrameType, TracebackType
from typing import Any, Iterable, Iterator, Tuple

from .orders import ROOT, append, relative

Need = Tuple[str, str]

MOST_ERRORS = 50
MOST_HOSTS = 10
SOCK_DGRAM = 2
DATAGRAMS = "UDP"
"""What a test needs whose datagram socket could not be made, as under Landlock."""
LOCAL = re.compile(r"(.*\.)?localhost\.?|(::ffff:)?127(\.\d+){3}|::1?|0\.0\.0\.0|", re.I)
NUMERIC = re.compile(r"[\d.]+|.*:.*")
LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname")
SENDS = ("socket.connect", "socket.sendto")
# Clients written in C, such as libpq, give the system's error only as text.
REFUSED = re.compile(r"Connection refused|Connect call failed")
UNREACHABLE = re.compile(r"failure in name resolution|Name or service not known|Network is unreachable")
PORT = re.compile(r"(?:port[ =]|localhost:|127\.0\.0\.1(?::|', ))(\d+)")
QUOTED_HOST = re.compile(r"""(?:host(?: name)?|server at)[ =]["']([^"']+)""")
NOT_FOUND = re.compile(r"([^\s:]+): (?:command )?not found")
HISTORY = ".git"
"""What a test needs that asks git about more than the sandbox's one commit."""
ASKS_HISTORY = re.compile(
    r"\bgit (?:-C (?P<folder>\S+) |--no-pager )*"
    r"(?:(?:log|rev-list|shortlog|blame|show|remote|merge-base)\b|.*(?:HEAD[~^]|\borigin\b))"
)
DENIED = (errno.ENOENT, errno.EACCES, errno.EPERM, errno.EROFS)


class Attempts:
    """The current step's use of sockets, databases and git, whose errors do not say what they are about."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.hosts: list[str] = []
        self.service = ""
        self.database: Any = ""
        self.asked_history: set[str] = set()
        """The repository's files that ran git on its history."""
        self.calls: dict[tuple[CodeType, int], Need] = {}
        """What each place in the code last asked for."""

    def note(self, event: str, arguments: tuple[Any, ...], caller: FrameType) -> None:
        need = None
        if event in LOOKUPS:
            host = os.fsdecode(arguments[0] or "")
            if not (LOCAL.fullmatch(host) or NUMERIC.fullmatch(host) or host == os.uname().nodename):
                self._reach(host)
            need = _need_for((host, arguments[1] if len(arguments) > 1 else 0))
        elif event in SENDS:
            need = _need_for(arguments[1])
            if need[0] == "NETWORK":
                self._reach(need[1])
        elif event == "socket.bind":
            need = _need_for(arguments[1])
        elif event == "socket.__new__":
            is_datagram = arguments[2] & 0xF == SOCK_DGRAM
            need = ("SERVICE", DATAGRAMS if is_datagram else self.service)
        if need:
            self.calls[caller.f_code, caller.f_lineno] = need
            if need[0] == "SERVICE" and need[1] != DATAGRAMS:
                self.service = need[1]

    def note_git(self, command: Any, cwd: Any, caller: FrameType) -> None:
        asked = ASKS_HISTORY.search(" ".join(map(os.fsdecode, command)))
        if asked:
            folder = os.path.abspath(os.path.join(os.fsdecode(cwd or "."), asked["folder"] or "."))
            if f"{folder}/".startswith(f"{ROOT}/"):
                self.asked_history.add(_first_own_file(walk_stack(caller)))

    def _reach(self, host: str) -> None:
        # Told at once, since the error may be swallowed, or this may be a process that the test started.
        if host not in self.hosts and len(self.hosts) < MOST_HOSTS:
            self.hosts.append(host)
            append("events", dumps({"reached": host}))


ATTEMPTS = Attempts()


def needs_of(error: BaseException) -> list[Need]:
    needs = []
    for link in _chain(error):
        try:
            need = _need_behind(link)
        except Exception:
            # The project's exceptions may have any attributes, and its tests may have mocked `os`.
            continue
        if need:
            needs.append(need)
    # Only if the test asked by itself. The source may do so in passing, as for its version.
    if ATTEMPTS.asked_history and _first_own_file(walk_tb(error.__traceback__)) in ATTEMPTS.asked_history:
        needs.append(("FILE", HISTORY))
    return list(dict.fromkeys(needs))


def _first_own_file(frames: Iterable[tuple[FrameType, int]]) -> str:
    return next(filter(None, (relative(frame.f_code.co_filename) for frame, _ in frames)), "")


def _chain(error: BaseException) -> Iterator[BaseException]:
    found = [error]
    for link in found:
        yield link
        members = getattr(link, "exceptions", ()) if hasattr(type(link), "subgroup") else ()
        for inner in (link.__cause__, link.__context__, *link.args, *vars(link).values(), *members):
            is_new = not any(inner is seen for seen in found)
            if isinstance(inner, BaseException) and is_new and len(found) < MOST_ERRORS:
                found.append(inner)


def _need_behind(error: BaseException) -> Need | None:
    origin = _origin(error)
    module = origin.tb_frame.f_globals.get("__name__") if origin else ""
    if isinstance(error, KeyError):
        return ("VARIABLE", os.fsdecode(error.args[0])) if module == "os" else None
    if type(error).__name__ == "CalledProcessError":
        return _missing_command(error)
    if type(error).__name__ == "OperationalError" and "unable to open database file" in str(error):
        return ("FILE", _path(ATTEMPTS.database)) if ATTEMPTS.database else None
    if isinstance(error, OSError) and error.errno in DENIED and error.filename is not None:
        starting = origin and origin.tb_frame.f_code.co_name in ("_execute_child", "_execvpe", "_posix_spawn")
        if origin and starting and str(error.filename) != str(origin.tb_frame.f_locals.get("cwd")):
            return "PROGRAM", os.fsdecode(error.filename).replace(ROOT + "/", "")
        return "FILE", _path(error.filename)
    if isinstance(error, OSError) and origin:
        asked = ATTEMPTS.calls.get((origin.tb_frame.f_code, origin.tb_lineno))
        unresolved = type(error).__name__ == "gaierror"
        if asked and (unresolved or error.errno in (*DENIED, errno.ECONNREFUSED, errno.ENETUNREACH)):
            # A socket that was denied at its creation has no address yet.
            if asked[1] == DATAGRAMS:
                near = _address_near(error)
                return near if near and near[0] == "NETWORK" else asked
            return asked if asked[1] else _address_near(error) or asked
        if unresolved:
            # `connect` resolves a name before it raises its audit event.
            return _address_near(error) or ("NETWORK", "")
    return None if isinstance(error, AssertionError) else _need_in_text(str(error)[:2000])


def _need_in_text(text: str) -> Need | None:
    if REFUSED.search(text):
        port = PORT.search(text)
        return "SERVICE", f"localhost:{port[1]}" if port else ATTEMPTS.service
    if UNREACHABLE.search(text) and not ATTEMPTS.hosts:
        host = QUOTED_HOST.search(text)
        return "NETWORK", host[1] if host else ""
    return None


def _missing_command(error: Any) -> Need | None:
    """A shell exits with 127 when it cannot find a program."""
    if error.returncode != 127:
        return None
    named = NOT_FOUND.search(os.fsdecode(error.stderr or error.output or "")[-2000:])
    if named:
        return "PROGRAM", named[1]
    is_simple = isinstance(error.cmd, str) and not re.search(r"[;&|(`\n]|^\S*=", error.cmd)
    return ("PROGRAM", error.cmd.split()[0]) if is_simple else None


def _address_near(error: BaseException) -> Need | None:
    """A host and port among the values of the innermost frame that has one."""
    frames, link = [], error.__traceback__
    while link:
        frames.append(link.tb_frame)
        link = link.tb_next
    for frame in frames[:-4:-1]:
        for value in (*frame.f_locals.values(), *frame.f_code.co_consts):
            if type(value) is tuple and [type(part) for part in value] == [str, int]:
                return _need_for(value)
    return None


def _need_for(address: Any) -> Need:
    if not isinstance(address, tuple):
        return "SERVICE", _path(address)
    host = os.fsdecode(address[0])
    return ("SERVICE", f"localhost:{address[1]}") if LOCAL.fullmatch(host) else ("NETWORK", host)


def _origin(error: BaseException) -> TracebackType | None:
    link = error.__traceback__
    while link and link.tb_next:
        link = link.tb_next
    return link


def _path(name: Any) -> str:
    path = os.path.abspath(os.fsdecode(name))
    return path[len(ROOT) + 1 :] if path.startswith(ROOT + "/") else path
