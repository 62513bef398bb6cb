"""Whether a copy of a function, in another process, is sure to do what the function would do here."""

import dis
import re
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

_STATELESS = {"re", "json", "math", "string", "time", "collections", "itertools", "unicodedata", "difflib", "surefoot"}
_CONSTANTS = (str, bytes, int, float, bool, type(None))
_REFLECTION = {"globals", "eval", "exec", "__import__"}
_STATE = "(state)"


def is_pure_matcher(function: Any) -> bool:
    """It uses `re`, and otherwise only constants, stateless libraries and helpers of that kind from its own module."""
    if not isinstance(function, FunctionType):
        return False
    used = set(_libraries(function, function.__globals__, set()))
    return "re" in used and used <= _STATELESS


def _libraries(value: Any, home: dict[str, Any], seen: set[FunctionType]) -> Iterator[str]:
    if type(value) in (tuple, frozenset):
        for item in value:
            yield from _libraries(item, home, seen)
    elif isinstance(value, FunctionType) and value.__globals__ is home:
        if value not in seen:
            seen.add(value)
            names, imports = _names(value.__code__)
            yield from imports
            held = [*(home.get(name) for name in names), *(cell.cell_contents for cell in value.__closure__ or ())]
            held += [value.__defaults__, value.__kwdefaults__, value.__dict__ or None]
            yield from _libraries(tuple(held), home, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__.partition(".")[0]
    elif isinstance(value, re.Pattern | re.RegexFlag):
        yield "re"
    elif isinstance(value, FunctionType | type):
        yield str(value.__module__).partition(".")[0]
    elif type(value) not in _CONSTANTS:
        yield _STATE


@lru_cache(maxsize=1000)
def _names(code: CodeType) -> tuple[set[str], set[str]]:
    """The global names that it reads, and what it imports."""
    names, imports = set(), set()
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            names.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            imports.add(step.argval.partition(".")[0])
        elif step.opname.startswith(("STORE_", "DELETE_")) and (
            step.opname.endswith(("GLOBAL", "ATTR")) or step.argval in code.co_freevars
        ):
            imports.add(_STATE)
        elif isinstance(step.argval, CodeType):
            inner = _names(step.argval)
            names, imports = names | inner[0], imports | inner[1]
    return names, imports | (names & _REFLECTION)
