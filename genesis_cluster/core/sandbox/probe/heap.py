"""Notices a change to anything in memory that a module or a long-lived fixture leads to.

It keeps each mutable object together with what that referred to, and later compares the two by identity.
Types are compared, and `isinstance` is never asked, since that would wake a lazy proxy.
"""

from __future__ import annotations

import sys
from contextlib import suppress
from functools import lru_cache
from gc import get_referents
from itertools import chain, compress
from operator import is_, is_not
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType, TracebackType
from typing import Any, Callable, Iterable, Iterator
from zlib import crc32

from .orders import relative

MOST_OBJECTS = 1_000_000
RUNNERS = frozenset(
    "_pytest pytest pluggy genesis_probe unittest doctest coverage pytest_cov pytest_benchmark".split()  # noqa: SIM905
)
# Of the standard library's globals, besides its caches. What a test draws at random is a matter of chance.
UNWATCHED = {
    "sys": {"last_type", "last_value", "last_traceback", "last_exc"},
    "os": {"environ", "environb"},
    "posix": {"environ"},
    "random": {"_inst"},
    "tempfile": {"_name_sequence"},
    "threading": {"_dangling", "_counter", "_shutdown_locks"},
    "logging": {"_handlerList"},
    "inspect": {"modulesbyfile", "_filesbymodname"},
    "_frozen_importlib": {"_module_locks", "_blocking_on"},
}
SCALARS = (str, bytes, int, float, complex, type(None))
ENDS = (*SCALARS, ModuleType, CodeType, FrameType, TracebackType)
END_NAMES = frozenset(
    "builtins.getset_descriptor builtins.member_descriptor builtins.method_descriptor "  # noqa: SIM905
    "builtins.wrapper_descriptor builtins.classmethod_descriptor _abc._abc_data builtins._abc_data "
    "weakref.ReferenceType builtins.weakref re.Pattern pathlib.PosixPath pathlib.PurePosixPath "
    "pathlib._local.PosixPath pathlib._local.PurePosixPath".split()
)
# They cannot change, but what they hold can.
FIXED = (tuple, frozenset, MethodType, type(len), property, classmethod, staticmethod, type(type.__dict__))
CACHED_FUNCTION = type(lru_cache()(len))
CLASS_ON_THE_HEAP = 1 << 9
END, THROUGH, WATCH = range(3)
# It tells where one object's referents end.
BORDER = [object()]

Reader = Callable[[Any], object]


def _checksum(buffer: Any) -> int:
    return crc32(memoryview(buffer).tobytes())


def _database(connection: Any) -> object:
    with suppress(Exception):
        return crc32(connection.serialize())
    return connection.total_changes


# What these hold is hidden from the garbage collector.
READERS: dict[str, Reader] = {
    **dict.fromkeys(("builtins.bytearray", "array.array", "mmap.mmap", "numpy.ndarray"), _checksum),
    **dict.fromkeys(("_io.BytesIO", "_io.StringIO"), lambda stream: (stream.tell(), hash(stream.getvalue()))),
    **dict.fromkeys(("itertools.count", "_thread.lock", "_thread.RLock"), repr),
    **dict.fromkeys(
        ("builtins.list_iterator", "builtins.tuple_iterator", "builtins.range_iterator"),
        lambda iterator: iterator.__length_hint__(),
    ),
    **dict.fromkeys(("_io.TextIOWrapper", "_io.BufferedReader"), lambda file: file.writable() or file.tell()),
    "builtins.generator": lambda generator: generator.gi_frame.f_lasti,
    "_random.Random": lambda generator: hash(sys.modules["_random"].Random.getstate(generator)),
    "decimal.Context": lambda context: (context.prec, context.rounding, dict(context.traps)),
    "sqlite3.Connection": _database,
}


class TooLarge(Exception):
    pass


class _Region:
    """The objects that were first reached from one root."""

    def __init__(self, name: str, root: dict[Any, Any], unwatched: Iterable[str] = ()) -> None:
        self.name, self.root, self._unwatched = name, root, ("__warningregistry__", *unwatched)
        self.clear()

    def clear(self) -> None:
        self.owned: set[int] = set()
        self.nodes: list[Any] = []
        self.dicts: list[Any] = []
        self.opaque: list[tuple[Reader, Any]] = []
        self.referents: list[Any] = []
        self.borrowed: set[int] = set()
        """What it leads to in other regions."""
        self._values: list[object] = []

    def entries(self) -> list[Any]:
        namespace = self.root.copy()
        for name in self._unwatched:
            namespace.pop(name, None)
        return [*namespace, *namespace.values()]

    def remember(self) -> None:
        self.referents, self._values = self._referents(), self._read()

    def has_changed(self) -> bool:
        old, new = self.referents, self._referents()
        if len(old) != len(new) or (self.opaque and self._values != self._read()):
            return True
        if all(map(is_, old, new)):
            return False
        pairs = compress(zip(old, new), map(is_not, old, new))
        return not all(type(a) is type(b) and any(type(a) is s for s in SCALARS) and a == b for a, b in pairs)

    def _referents(self) -> list[Any]:
        # The collector passes over keys that are strings.
        return [
            *self.entries(),
            *get_referents(*self.nodes),
            *chain.from_iterable(map(dict.keys, self.dicts)),
        ]

    def _read(self) -> list[object]:
        values = []
        for read, each in self.opaque:
            try:
                values.append(read(each))
            except Exception as error:
                values.append(type(error))
        return values


class Heap:
    def __init__(self) -> None:
        self._modules: list[_Region] = []
        self._fixtures: dict[str, _Region] = {}
        self._seen: dict[int, Any] = {}
        """By id. Holding an object keeps another from taking its id."""
        self._known_modules: dict[int, Any] = {}
        self._kinds: dict[int, tuple[type, int, Reader | None]] = {}
        self.compiled = ""
        """The name of a loaded extension module, if there is one. It can keep things out of sight."""

    def changes(self, fixtures: dict[str, dict[Any, Any]]) -> list[str]:
        """The modules and fixtures that lead to something that is not as it was at the last call."""
        gone = [region for name, region in self._fixtures.items() if fixtures.get(name) is not region.root]
        changed = [region for region in self._regions() if region.has_changed()]
        for region in gone:
            del self._fixtures[region.name]
            region.root = {}
        new = [_Region(name, root) for name, root in fixtures.items() if name not in self._fixtures]
        self._fixtures.update((region.name, region) for region in new)
        modules = list(self._new_modules())
        self._modules += modules
        self._walk_again([*dict.fromkeys([*changed, *gone]), *modules, *new])
        # The test that made them may also have changed them.
        made = [*modules, *(region for region in new if region.nodes)]
        return [region.name for region in (*made, *changed) if region not in gone]

    def _regions(self) -> list[_Region]:
        return [*self._modules, *self._fixtures.values()]

    def _new_modules(self) -> Iterator[_Region]:
        """In the order in which they finished loading, so that an object belongs to the one that made it."""
        for name, module in list(sys.modules.items()):
            if id(module) in self._known_modules or not issubclass(type(module), ModuleType):
                continue
            self._known_modules[id(module)] = module
            namespace = _attributes(module)
            self._seen[id(namespace)] = namespace
            if not _is_the_runners(name):
                unwatched = set()
                if _is_standard(module):
                    unwatched = {
                        *(key for key in list(namespace) if "cache" in key),
                        *UNWATCHED.get(name, ()),
                    }
                if name == "ctypes" or (_file_of(module).endswith(".so") and not _is_standard(module)):
                    self.compiled = name
                self._seen.update(
                    (id(namespace[key]), namespace[key]) for key in unwatched & namespace.keys()
                )
                yield _Region(name, namespace, unwatched)

    def _walk_again(self, regions: list[_Region]) -> None:
        """Lets go of what they no longer lead to, since a test may count on its being collected."""
        while regions:
            released = {key for region in regions for key in region.owned}
            for key in released:
                del self._seen[key]
            for region in regions:
                self._walk(region)
            orphans = {key for key in released if key not in self._seen}
            regions = [region for region in self._regions() if not orphans.isdisjoint(region.borrowed)]

    def _walk(self, region: _Region) -> None:
        region.clear()
        pending, owned, seen, kinds = region.entries(), region.owned, self._seen, self._kinds
        while pending:
            each = pending.pop()
            # Most are strings, and each call of `id` goes through the probe's audit hook.
            if type(each) is str or type(each) is int or each is None:
                continue
            cls, kind, reader = kinds.get(id(type(each))) or self._classify(type(each))
            if kind == END:
                continue
            key = id(each)
            if key in seen:
                if key not in owned:
                    region.borrowed.add(key)
                continue
            if _is_inert(each, cls):
                continue
            seen[key] = each
            owned.add(key)
            if len(seen) > MOST_OBJECTS:
                raise TooLarge
            if reader:
                region.opaque.append((reader, each))
            if kind == WATCH:
                self._watch(region, each, cls)
            pending += get_referents(each)
        region.remember()

    def _watch(self, region: _Region, each: Any, cls: type) -> None:
        region.nodes += each, BORDER
        if issubclass(cls, dict):
            region.dicts.append(each)
        elif cls.__dictoffset__ and cls is not FunctionType and not issubclass(cls, type):
            # Python makes this when it is first asked for, which would look like a change.
            with suppress(Exception):
                attributes = _attributes(each)
                if cls.__module__ == "logging" and "_cache" in attributes:
                    self._seen[id(attributes["_cache"])] = attributes["_cache"]

    def _classify(self, cls: type) -> tuple[type, int, Reader | None]:
        names = [f"{base.__module__}.{base.__name__}" for base in type.__getattribute__(cls, "__mro__")]
        reader = next((READERS[name] for name in names if name in READERS), None)
        if issubclass(cls, ENDS) or names[0] in END_NAMES or _is_the_runners(cls.__module__):
            kind = END
        else:
            kind = THROUGH if any(cls is each for each in FIXED) else WATCH
        self._kinds[id(cls)] = cls, kind, reader
        return cls, kind, reader


def _file_of(module: object) -> str:
    return str(_attributes(module).get("__file__") or "<")


def _is_standard(module: object) -> bool:
    file = _file_of(module)
    return "-packages/" not in file and not relative(file)


def _attributes(each: Any) -> dict[str, Any]:
    return object.__getattribute__(each, "__dict__")  # type: ignore[no-any-return]


def _is_the_runners(module: object) -> bool:
    """Unless that is the project."""
    if not isinstance(module, str) or module.partition(".")[0] not in RUNNERS or module == "unittest.mock":
        return False
    return not relative(getattr(sys.modules.get(module), "__file__", None) or "<")


def _is_inert(each: Any, cls: type) -> bool:
    """Most objects are other people's functions, and classes written in C."""
    if cls is FunctionType:
        return not (each.__closure__ or relative(each.__code__.co_filename))
    if cls is CACHED_FUNCTION:
        return each.__module__ in sys.modules and _is_standard(sys.modules[each.__module__])
    if not issubclass(cls, type):
        return False
    flags, module = (type.__getattribute__(each, name) for name in ("__flags__", "__module__"))
    return not flags & CLASS_ON_THE_HEAP or _is_the_runners(module)
