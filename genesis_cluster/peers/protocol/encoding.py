"""msgpack, read strictly: a value has exactly the expected shape, or the other side is at fault."""

from typing import Annotated, Generic, TypeVar

import msgpack
from pydantic import Field, TypeAdapter

T = TypeVar("T")

LONGEST_ARRAY = 512

Bytes16 = Annotated[bytes, Field(min_length=16, max_length=16)]
PublicKey = Annotated[bytes, Field(min_length=32, max_length=32)]
Signature = Annotated[bytes, Field(min_length=64, max_length=64)]
Number = Annotated[int, Field(ge=0, lt=1 << 62)]


class Violation(Exception):
    """The other side, or something on the way, broke the protocol. The link cannot go on."""


def pack(*values: object) -> bytes:
    packed: bytes = msgpack.packb(values)
    return packed


class Shape(Generic[T]):
    def __init__(self, name: str, adapter: TypeAdapter[T]) -> None:
        self._name = name
        self._adapter = adapter

    def read(self, packed: bytes) -> T:
        try:
            # msgpack allocates an array at its stated length, before it has seen the elements.
            value = msgpack.unpackb(
                packed, use_list=False, max_array_len=LONGEST_ARRAY, max_map_len=0, max_ext_len=0
            )
            return self._adapter.validate_python(value, strict=True)
        except (ValueError, msgpack.UnpackException):
            raise Violation(f"a malformed {self._name}") from None
