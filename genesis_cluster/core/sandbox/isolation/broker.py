"""Decides the system calls that Landlock cannot: changes of metadata and, on older kernels, signals.

A command could swap a path after it was checked. So the broker opens the file, checks where that
descriptor leads, and makes the change itself.
"""

import ctypes
import errno
import os
import struct
from contextlib import suppress

from genesis_cluster.core.sandbox.isolation.syscalls import NUMBERS, syscall

_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_PATH_MAX = 4096
_NAMES = {number: name for name, number in NUMBERS.items()}


def answer(listener: int, writable: list[str]) -> None:
    """Answer one of seccomp's questions."""
    question = ctypes.create_string_buffer(80)
    with suppress(FileNotFoundError, InterruptedError):  # The caller may have died meanwhile.
        syscall("ioctl", listener, _RECEIVE, question)
        request_id, caller, _, number, _, _, *arguments = struct.unpack("QIIiIQ6q", question.raw)
        name, error, flags = _NAMES[number], 0, 0
        try:
            if "kill" in name or "sigqueue" in name:
                _check_signal(_int(arguments[0]))
                flags = _CONTINUE
            else:
                _change_metadata(caller, name, arguments, writable)
        except OSError as refusal:
            error = refusal.errno or errno.EPERM
        except (ValueError, OverflowError):
            error = errno.EINVAL
        syscall("ioctl", listener, _SEND, struct.pack("QqiI", request_id, 0, -error, flags))


def process_ids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def lineage(pid: int) -> tuple[int, int]:
    """A process's parent and group, or zeros if it is gone."""
    with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as status:
        fields = status.read().rpartition(b")")[2].split()
        return int(fields[1]), int(fields[2])
    return 0, 0


def _check_signal(target: int) -> None:
    if target == 0:
        return
    # A group never spans sessions and the command has its own, so any member speaks for the group.
    pids = [target] if target > 0 else [pid for pid in process_ids() if lineage(pid)[1] == -target]
    if not pids or not os.path.exists(f"/proc/{pids[0]}"):
        raise OSError(errno.ESRCH, "no such process")
    ancestor = 0 if target == -1 else lineage(pids[0])[0]
    while ancestor != os.getpid():
        if not ancestor:
            raise OSError(errno.EPERM, "outside the box")
        ancestor = lineage(ancestor)[0]


def _change_metadata(caller: int, name: str, arguments: list[int], writable: list[str]) -> None:
    # Every variant is brought to the form (folder, path, values, flags) of the *at calls.
    if name in ("fchmod", "fchown"):
        folder, path, values = _int(arguments[0]), b"", arguments[1:]
    elif name in ("chmod", "chown", "lchown"):
        folder, path, values = _AT_FDCWD, _read_path(caller, arguments[0]), arguments[1:]
    else:
        folder, path, values = _int(arguments[0]), _read_path(caller, arguments[1]), arguments[2:]
    flags = {"lchown": _AT_SYMLINK_NOFOLLOW, "fchownat": values[2], "utimensat": values[1]}.get(name, 0)

    start = f"/proc/{caller}/cwd" if folder == _AT_FDCWD else f"/proc/{caller}/fd/{folder}"
    named = os.path.join(start, os.fsdecode(path)) if path else start
    if named.startswith("/proc/self/"):
        named = named.replace("self", str(caller), 1)
    descriptor = os.open(named, os.O_PATH | (os.O_NOFOLLOW if path and flags & _AT_SYMLINK_NOFOLLOW else 0))
    try:
        pinned = f"/proc/self/fd/{descriptor}"
        if not f"{os.readlink(pinned)}/".startswith(tuple(f"{each}/" for each in writable)):
            raise OSError(errno.EPERM, "outside the box")
        if "chmod" in name:
            os.chmod(pinned, values[0] & 0o7777)
        elif "chown" in name:
            syscall("fchownat", _AT_FDCWD, pinned.encode(), values[0], values[1], 0)
        else:
            times = _read(caller, values[0], 32).ljust(32, b"\0") if values[0] else None
            syscall("utimensat", _AT_FDCWD, pinned.encode(), times, 0)
    finally:
        os.close(descriptor)


def _read_path(pid: int, address: int) -> bytes:
    if not address:
        return b""
    return _read(pid, address, _PATH_MAX).partition(b"\0")[0]


def _read(pid: int, address: int, size: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def _int(register: int) -> int:
    return ctypes.c_int(register).value
