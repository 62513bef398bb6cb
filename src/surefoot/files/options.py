"""Checking parsed settings against the struct that declares them, with errors that people can act on."""

import re
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import inspect

from surefoot.errors import OptionError, suggest
from surefoot.records import as_text

T = TypeVar("T")

_PLAIN_NAMES = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "keys with values",
    "null": "nothing",
}


class Options(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The base of every group of settings in a suite."""


def convert(value: Any, kind: type[T]) -> T:
    """`value` as a `kind`, or an OptionError with the path of the first thing wrong."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise _locate(value, inspect.type_info(kind), str(error).partition(" - at `")[0]) from None


def _locate(value: Any, info: inspect.Type, message: str) -> OptionError:
    """Walk down to the value at fault. msgspec's own path hides the keys of mappings."""
    info = _branch(value, info)
    children: list[tuple[str | int, Any, inspect.Type]] = []
    if isinstance(info, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field for field in info.fields}
        for key in value:
            if key not in fields and info.forbid_unknown_fields:
                return OptionError(f'unknown key "{key}". {suggest(str(key), fields)}', key)
        for key, field in fields.items():
            if field.required and key not in value:
                return OptionError(f'"{key}" is missing. Add it.')
        children = [(key, item, fields[key].type) for key, item in value.items() if key in fields]
    elif isinstance(info, inspect.DictType) and isinstance(value, dict):
        children = [(key, item, info.value_type) for key, item in value.items()]
    elif isinstance(info, inspect.CollectionType) and isinstance(value, list):
        children = [(index, item, info.item_type) for index, item in enumerate(value)]
    elif isinstance(info, inspect.LiteralType):
        choices = [as_text(choice) for choice in info.values if choice is not None]
        if value is None:
            return OptionError(f"it has no value. Write one of {', '.join(choices)}, or remove it.")
        return OptionError(f'unknown value "{as_text(value)}". {suggest(as_text(value), choices)}')
    for place, item, item_info in children:
        if not _fits(item, item_info):
            return _locate(item, item_info, message).under(place)
    return OptionError(_in_plain_words(message) + (" Give it a value, or remove it." if value is None else ""))


def _branch(value: Any, info: inspect.Type) -> inspect.Type:
    """The member of a union that a value of this shape was meant to be."""
    if isinstance(info, inspect.Metadata):
        return _branch(value, info.type)
    if not isinstance(info, inspect.UnionType):
        return info
    shapes: dict[type, tuple[type, ...]] = {
        dict: (inspect.StructType, inspect.DictType),
        list: (inspect.CollectionType,),
        str: (inspect.LiteralType, inspect.StrType),
    }
    members = [_branch(value, member) for member in info.types]
    return next((member for member in members if isinstance(member, shapes.get(type(value), ()))), members[0])


def _fits(value: Any, info: inspect.Type) -> bool:
    if isinstance(info, inspect.Metadata):
        return _fits(value, info.type)
    match info:
        case inspect.UnionType():
            return any(_fits(value, member) for member in info.types)
        case inspect.StructType():
            return _converts(value, info.cls)
        case inspect.DictType():
            return isinstance(value, dict) and all(_fits(item, info.value_type) for item in value.values())
        case inspect.CollectionType():
            sized = isinstance(value, list | tuple) and len(value) >= (info.min_length or 0)
            return sized and all(_fits(item, info.item_type) for item in value)
        case inspect.LiteralType():
            return value in info.values
        case inspect.IntType() | inspect.FloatType():
            bounds = msgspec.Meta(**{name: getattr(info, name) for name in ("gt", "ge", "lt", "le")})
            number = int if isinstance(info, inspect.IntType) else float
            return _converts(value, Annotated[number, bounds])
        case inspect.StrType():
            return isinstance(value, str) and len(value) >= (info.min_length or 0)
        case inspect.BoolType():
            return isinstance(value, bool)
        case inspect.NoneType():
            return value is None
    return True


def _converts(value: Any, kind: Any) -> bool:
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return False
    return True


def _in_plain_words(message: str) -> str:
    def name(match: re.Match[str]) -> str:
        names = match[1].split(" | ")
        return " or ".join(_PLAIN_NAMES.get(part, part) for part in names if part != "null" or len(names) == 1)

    text = re.sub(r"`([^`]*)`", name, message)
    return f"{text[0].lower()}{text[1:]}."
