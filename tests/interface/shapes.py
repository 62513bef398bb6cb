"""Types and signatures as lines, each one fact, so that adding a key, a choice or a parameter changes no other line."""

import dataclasses
import inspect
import re
import types
import typing

import msgspec
from msgspec import inspect as kinds

from surefoot.api.common import RunName
from surefoot.records import Event

_SCALARS = {
    kinds.AnyType: "any", kinds.NoneType: "null", kinds.BoolType: "bool", kinds.IntType: "int",
    kinds.FloatType: "float", kinds.StrType: "str", kinds.BytesType: "base64",
}  # fmt: skip
RUN_RESULTS = set(typing.get_args(RunName)) - {str}
_OBJECTS = (kinds.StructType, kinds.DataclassType, kinds.TypedDictType, kinds.NamedTupleType)


class Shapes:
    """Keys are known by their paths, so classes can be renamed. Those in `names` are spelled out only once."""

    def __init__(self, names, *, written):
        self._names = names
        self._open = {}  # the types being spelled out, since one may hold itself
        self._written = written  # by users, so a default and the set of required keys are promises too

    def named(self):
        for kind, name in self._names.items():
            yield from self._fields(name, kinds.type_info(kind))

    def of(self, path, kind):
        info = kinds.type_info(kind)
        yield f"{path}: {self._word(info)}"
        yield from self._inside(path, info)

    def _word(self, info):
        match info:
            case kinds.Metadata():
                return self._word(info.type)
            case kinds.UnionType():
                return " | ".join(sorted({self._word(each) for each in info.types}, key=lambda w: (w == "null", w)))
            case kinds.LiteralType() | kinds.EnumType():
                return "choice"
            case kinds.CollectionType():
                return f"[{self._word(info.item_type)}]"
            case kinds.TupleType():
                return f"({', '.join(map(self._word, info.item_types))})"
            case kinds.DictType():
                return f"{{{self._word(info.value_type)}}}"
            case kinds.NamedTupleType():
                return f"({', '.join(field.name for field in info.fields)})"
        return self._names.get(info.cls, "object") if isinstance(info, _OBJECTS) else _SCALARS[type(info)]

    def _inside(self, path, info):
        match info:
            case kinds.Metadata():
                yield from choices(path, (info.extra_json_schema or {}).get("enum", ()))
                yield from self._inside(path, info.type)
            case kinds.UnionType():
                for each in info.types:
                    yield from self._inside(path + (f"<{each.tag}>" if getattr(each, "tag", None) else ""), each)
            case kinds.LiteralType():
                yield from choices(path, info.values)
            case kinds.EnumType():
                yield from choices(path, (member.value for member in info.cls))
            case kinds.CollectionType():
                yield from self._inside(f"{path}[]", info.item_type)
            case kinds.TupleType():
                for place, each in enumerate(info.item_types):
                    yield from self._inside(f"{path}[{place}]", each)
            case kinds.DictType():
                yield from self._inside(f"{path}.*", info.value_type)
            case _ if isinstance(info, _OBJECTS) and info.cls in self._open:
                yield f"{path} has the keys of {self._open[info.cls]}"
            case _ if isinstance(info, _OBJECTS) and info.cls not in self._names:
                self._open[info.cls] = path
                yield from self._fields(path, info)
                del self._open[info.cls]

    def _fields(self, path, info):
        base = next((base for base in info.cls.__mro__[1:] if base in self._names), None)
        inherited = kinds.type_info(base).fields if base else ()
        if base:
            yield f"{path} has the keys of {self._names[base]}"
        if getattr(info, "tag", None):
            yield f"{path}.{info.tag_field}: {info.tag}"
        if self._written:
            yield requires(path, (field.encode_name for field in info.fields if field.required))
        sparse = isinstance(info, kinds.StructType) and info.cls.__struct_config__.omit_defaults
        for field in info.fields:
            if field in inherited:
                continue
            place, default = f"{path}.{field.encode_name}", _default(field)
            if self._written or sparse:
                ending = "" if default is None else f" = {default}" + (" (left out)" if not self._written else "")
            else:
                ending = " (may be absent)" if default is None and not field.required else ""
            yield f"{place}: {self._word(field.type)}{ending}"
            yield from self._inside(place, field.type)


def _default(field):
    value = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    if value is msgspec.NODEFAULT or value is msgspec.UNSET:
        return None
    return msgspec.json.encode(_set_apart(value)).decode()


def _set_apart(value):
    """Of a group of options, only those that differ from their own defaults, which have lines of their own."""
    if not isinstance(value, msgspec.Struct):
        return value
    given = ((field, getattr(value, field.name)) for field in msgspec.structs.fields(value))
    return {
        field.encode_name: _set_apart(each)
        for field, each in given
        if each != (field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory())
    }


def choices(path, values):
    return [f"{path} may be {value}" for value in values]


def requires(path, names):
    return f"{path} requires {', '.join(sorted(names)) or 'nothing'}"


def signature(path, function):
    found = inspect.signature(function)
    parameters = [each for each in found.parameters.values() if each.name != "self"]
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    needed = (each.name for each in parameters if each.default is each.empty and each.kind not in stars)
    gives = "" if inspect.isclass(function) else f", gives {annotation(found.return_annotation)}"
    yield requires(f"{path}()", needed) + gives + (", async" if inspect.iscoroutinefunction(function) else "")
    for place, each in enumerate(parameters, 1):
        at = f"{place}. " if each.kind <= each.POSITIONAL_OR_KEYWORD else stars.get(each.kind, "")
        shown = f"{type(each.default).__name__}()" if dataclasses.is_dataclass(each.default) else repr(each.default)
        default = "" if each.default is each.empty else f" = {shown}"
        yield f"{path}({at}{each.name}): {annotation(each.annotation)}{default}"
        if set(typing.get_args(each.annotation)) >= RUN_RESULTS:
            yield f"{path}({each.name}) takes a run's profile"


def annotation(kind):
    """Without the modules, which are private, and the same in every version of Python."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(kind, list):
        return f"[{', '.join(map(annotation, kind))}]"
    if origin is typing.Annotated:
        return annotation(arguments[0])
    if kind == Event:  # whose kinds have lines of their own, and may be added to
        return "Event"
    if origin is typing.Literal:
        return "choice"
    if origin in (typing.Union, types.UnionType):
        if set(arguments) >= RUN_RESULTS:  # `signature` gives them a line of their own
            arguments = set(arguments) - RUN_RESULTS
        return " | ".join(sorted(map(annotation, arguments), key=lambda word: (word == "None", word)))
    if origin:
        return f"{origin.__name__}[{', '.join(map(annotation, arguments))}]"
    words = {None: "None", type(None): "None", ...: "..."}
    return words.get(kind) or getattr(kind, "__name__", None) or re.sub(r"\w+\.", "", str(kind))
