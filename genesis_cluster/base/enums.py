"""Protobuf's enums in the words that users read and write: "needs_review" for STATUS_NEEDS_REVIEW."""

from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from google.protobuf.internal.enum_type_wrapper import _EnumTypeWrapper

Value = TypeVar("Value", bound=int)


def enum_name(enum: "_EnumTypeWrapper[Value]", value: Value) -> str:
    return enum.Name(value).partition("_")[2].lower()


def enum_values(enum: "_EnumTypeWrapper[Value]") -> dict[str, Value]:
    """By name, without the unspecified one."""
    return {enum_name(enum, value): value for value in enum.values() if value}
