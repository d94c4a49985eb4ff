"""Works out which file each section is about, whatever prefixes mark its two sides.

Trying each reading in turn would not do: a new file applies under any, all but once in the wrong place.
"""

import os
import re
from collections.abc import Collection, Sequence

from genesis_cluster.core.workspace.diffs.refusals import bad_patch, shown
from genesis_cluster.core.workspace.diffs.sections import Section

NO_FILE = b"/dev/null"
_QUOTED = re.compile(rb'"((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_LETTERS = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))
_TIME = re.compile(rb"\t.*| \d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.\d]*(?: [-+][\d:]+)?$")
_MAX_HEADER_BYTES = 20_000
_MOST_SPLITS = 200


def split_label(label: bytes) -> tuple[bytes, bytes]:
    """The name after "---" or "+++", and the time. `diff -N` marks a missing file by the year 1970."""
    if quoted := _QUOTED.match(label):
        return _unquote(quoted[0]), label[quoted.end() :].strip()
    time = _TIME.search(label)
    return (label[: time.start()].rstrip(b" "), time[0].strip()) if time else (label, b"")


class Names:
    """Reads the names of a whole patch, since one section's prefixes may explain another's."""

    def __init__(self, sections: Sequence[Section], paths: Collection[str]) -> None:
        self._paths = paths
        self._tops = {os.fsencode(path.partition("/")[0]) for path in paths}
        self._old_prefixes: set[bytes] = set()
        self._new_prefixes: set[bytes] = set()
        for section in sections:
            if not _moved(section) and (path := self._shared(section, *(sides := _sides(section)))):
                self._old_prefixes.add(sides[0].removesuffix(path))
                self._new_prefixes.add(sides[1].removesuffix(path))

    def of(self, section: Section) -> tuple[str, str]:
        """The path that it reads and the one that it writes. They differ for a rename or a copy."""
        if moved := _moved(section):
            return os.fsdecode(moved[0]), os.fsdecode(moved[1])
        path = os.fsdecode(self._path(section, *_sides(section))).removeprefix("./")
        return path, path

    def _path(self, section: Section, old: bytes, new: bytes) -> bytes:
        if NO_FILE not in (old, new) and old.startswith(b"/") != new.startswith(b"/"):
            relative = new if old.startswith(b"/") else old
            if os.fsdecode(relative) in self._paths:
                return relative
        if path := self._shared(section, old, new):
            # `git diff --no-index old new` names a file of one side a/new/x b/new/x.
            one_sided = section.headers.keys() & {b"new file mode", b"deleted file mode"}
            known = self._old_prefixes | self._new_prefixes if one_sided and old != new else set()
            return min([path, *(name.removeprefix(each) for name in (old, new) for each in known)], key=len)
        old, new = self._strip(old, self._old_prefixes, b"a/"), self._strip(new, self._new_prefixes, b"b/")
        if NO_FILE in (old, new):
            return old if new == NO_FILE else new
        # One is a spare copy, such as x.orig.
        only_old = os.fsdecode(old) in self._paths and os.fsdecode(new) not in self._paths
        return old if only_old or new.startswith(old) else new

    def _strip(self, name: bytes, known: set[bytes], usual: bytes) -> bytes:
        is_folder = b"" in known and usual[:-1] in self._tops
        prefixes = [each for each in (*known, b"" if is_folder else usual) if name != NO_FILE]
        return min(map(name.removeprefix, prefixes), key=len, default=name)

    def _shared(self, section: Section, old: bytes, new: bytes) -> bytes:
        """The path that both names end with. Empty if there is none."""
        if NO_FILE in (old, new):
            return b""
        ending = _common_ending(old, new)
        prefixes = old.removesuffix(ending), new.removesuffix(ending)
        if all(prefix[-1:] in (b"", b"/") for prefix in prefixes):
            return ending
        if section.git_names and b"/" not in b"".join(prefixes):
            # A prefix need not be a folder, as with --src-prefix=old: --dst-prefix=new:
            path = ending[1:] if ending.startswith((b":", b"_", b"-")) else ending
            top, slash, _ = path.partition(b"/")
            if top in self._tops or ending.startswith(b":") or (path != ending and not slash):
                return path
        return ending.partition(b"/")[2]


def _moved(section: Section) -> tuple[bytes, bytes] | None:
    for verb in (b"rename", b"copy"):
        source, target = (section.headers.get(verb + end) for end in (b" from", b" to"))
        if source and target:
            return _unquote(source), _unquote(target)
        if source or target:
            raise bad_patch(
                f"is malformed: the {verb.decode()} of {shown(source or target or b'')} lacks a name"
            )
    return None


def _sides(section: Section) -> tuple[bytes, bytes]:
    """Both names, with their prefixes."""
    old, new = (split_label(label)[0] for label in section.labels or (NO_FILE, NO_FILE))
    if (line := section.git_names) is None or NO_FILE not in (old, new):
        return old, new
    # Nothing marks the space between two names that have spaces of their own.
    spaces = [space.start() for space in re.finditer(b" ", line[:_MAX_HEADER_BYTES])][:_MOST_SPLITS]
    pairs = [(_unquote(line[:at]), _unquote(line[at + 1 : _MAX_HEADER_BYTES])) for at in spaces]
    if not pairs:
        raise bad_patch(f"is malformed: the header {shown(line)} does not name two files")
    return max(pairs, key=lambda pair: (pair[0] == old or pair[1] == new, len(_common_ending(*pair))))


def _common_ending(old: bytes, new: bytes) -> bytes:
    pairs = enumerate(zip(reversed(old), reversed(new), strict=False))
    length = next((at for at, (one, other) in pairs if one != other), min(len(old), len(new)))
    return old[len(old) - length :]


def _unquote(name: bytes) -> bytes:
    def byte(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        return bytes([int(code, 8) if len(code) == 3 else _LETTERS.get(code[0], code[0])])

    quoted = _QUOTED.fullmatch(name)
    return _ESCAPE.sub(byte, quoted[1]) if quoted else name
