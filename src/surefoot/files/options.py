"""Checking parsed settings against the struct that declares them, with errors that people can act on."""

import re
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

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
        raise _locate(value, kind, str(error).partition(" - at `")[0]) from None


def _locate(value: Any, kind: Any, message: str) -> OptionError:
    """Walk down to the value at fault. msgspec's own path hides the keys of mappings."""
    kind = _branch(value, kind)
    info, inner = inspect.type_info(kind), get_args(kind) or (Any,)
    children: list[tuple[str | int, Any, Any]] = []
    if isinstance(info, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field for field in msgspec.structs.fields(info.cls)}
        for key in value:
            if key not in fields and info.forbid_unknown_fields:
                return OptionError(f'unknown key "{key}". {suggest(str(key), fields)}', key)
        for key, field in fields.items():
            if field.required and key not in value:
                return OptionError(f'"{key}" is missing. Add it.')
        children = [(key, item, fields[key].type) for key, item in value.items() if key in fields]
    elif isinstance(info, inspect.DictType) and isinstance(value, dict):
        children = [(key, item, inner[-1]) for key, item in value.items()]
    elif isinstance(info, inspect.CollectionType) and isinstance(value, list):
        children = [(index, item, inner[0]) for index, item in enumerate(value)]
    elif isinstance(info, inspect.LiteralType):
        choices = [as_text(choice) for choice in info.values if choice is not None]
        if value is None:
            return OptionError(f"it has no value. Write one of {', '.join(choices)}, or remove it.")
        return OptionError(f'unknown value "{as_text(value)}". {suggest(as_text(value), choices)}')
    for place, item, item_kind in children:
        if not _converts(item, item_kind):
            return _locate(item, item_kind, message).under(place)
    return OptionError(_in_plain_words(message) + (" Give it a value, or remove it." if value is None else ""))


def _branch(value: Any, kind: Any) -> Any:
    """The member of a union that a value of this shape was meant to be."""
    if get_origin(kind) is Annotated:
        return _branch(value, get_args(kind)[0])
    if get_origin(kind) not in (Union, UnionType):
        return kind
    shapes: dict[type, tuple[type, ...]] = {
        dict: (inspect.StructType, inspect.DictType),
        list: (inspect.CollectionType,),
        str: (inspect.LiteralType, inspect.StrType),
    }
    members = [_branch(value, member) for member in get_args(kind)]
    fitting = shapes.get(type(value), ())
    return next((member for member in members if isinstance(inspect.type_info(member), fitting)), members[0])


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
