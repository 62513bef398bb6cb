"""Finding a grader, rule, importer, fault kind or wire format by name: built in, installed, or in the user's file."""

import inspect
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import lru_cache
from pkgutil import resolve_name
from threading import Thread
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from surefoot.errors import OptionError, SurefootError, describe, suggest

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")
Load = Callable[[Any], Callable[..., Any]]  # imports `file.py:name` or `module:name`, from beside a suite
CALL_SECONDS = 5.0
IN_A_FILE = 'Put a plugin in a file, and name it as "file.py:Name".'
IF_A_PLUGIN = "If it is a plugin's, install that package here."


class PluginError(SurefootError):
    """A plugin crashed, hung or gave a value of the wrong kind. That is never the agent's doing."""


@dataclass(eq=False)
class Plugin:
    """A subclass of one of the bases in `surefoot.extend`, loaded."""

    title: str  # as messages name it: 'the grader "word_limit"'
    reference: str  # "module:Name" or "file.py:Name"
    cls: Any
    base: type
    hung: bool = False

    def defines(self, name: str) -> bool:
        return getattr(self.cls, name) is not getattr(self.base, name)

    def call(self, work: Callable[[Any], T]) -> T:
        """What `work` makes of a new instance. A thread cannot be stopped, so one that hangs is not called again."""
        result: Future[T] = Future()

        def run() -> None:
            try:
                result.set_result(work(self.cls()))
            except BaseException as error:  # sys.exit() too
                result.set_exception(PluginError(f"{self.title} failed ({describe(error)}). Fix its plugin."))

        if not self.hung:
            Thread(target=run, daemon=True).start()
            if wait([result], CALL_SECONDS).done:
                return result.result()
        self.hung = True
        raise PluginError(f"{self.title} did not return in {CALL_SECONDS:g} seconds. Fix its plugin.")


def returned(value: Any, kind: type[T]) -> T:
    """A plugin's result, if it is of the kind that its base class asks for."""
    if not isinstance(value, kind):
        raise TypeError(f"it returned {type(value).__name__}, not {kind.__name__}")
    return value


@dataclass(frozen=True, eq=False)
class Registry(Generic[T]):
    """All the things of one kind that can be named. Entry points are read only for a name that is not built in."""

    noun: str
    group: str  # of entry points
    built_in: Mapping[str, T]
    base: type
    required: tuple[str, ...]  # the methods that a plugin must define
    adapt: Callable[[Plugin], T]  # makes a plugin look like a built-in one, or raises OptionError

    def find(self, name: str, load: Load | None = None) -> T:
        """Raises OptionError."""
        return self.built_in[name] if name in self.built_in else _find(self, name, load)

    def names(self) -> list[str]:
        return [*self.built_in, *self.installed()]

    def installed(self) -> dict[str, "EntryPoint"]:
        from importlib.metadata import entry_points

        found: dict[str, EntryPoint] = {}
        for entry in sorted(entry_points(group=self.group), key=lambda entry: (entry.name, entry.value)):
            if entry.name in self.built_in or found.get(entry.name, entry).value != entry.value:
                other = found[entry.name].value if entry.name in found else "Surefoot itself"
                raise OptionError(
                    f'the installed plugin {entry.value} names its {self.noun} "{entry.name}", as {other} does. '
                    f"Rename its entry point in {self.group}, or uninstall it."
                )
            found[entry.name] = entry
        return found

    def schema(self) -> dict[str, Any]:
        """JSON Schema for a plugin's name."""
        return {"type": "string", "anyOf": [{"pattern": ":"}, *({"const": name} for name in self.installed())]}


@lru_cache(maxsize=256)  # by loader, so that a suite keeps its own version of a file while another suite is loaded
def _find(registry: Registry[T], name: str, load: Load | None) -> T:
    title, base, reference = f'the {registry.noun} "{name}"', registry.base, name
    if ":" not in name:
        if (entry := registry.installed().get(name)) is None:
            raise OptionError(f'unknown {registry.noun} "{name}". {suggest(name, registry.names())} {IF_A_PLUGIN}')
        reference, load = entry.value, None
    try:
        cls = (load or resolve_name)(reference)
    except OptionError:
        raise
    except (Exception, SystemExit) as error:
        raise OptionError(
            f"{title} could not be imported from {reference} ({describe(error)}). Fix that package, or uninstall it."
        ) from None
    if not (inspect.isclass(cls) and issubclass(cls, base)):
        is_check = inspect.isfunction(cls) and registry.noun in ("grader", "rule")
        remedy = f'For a function, write "python: {reference}".' if is_check else "Make it one."
        raise OptionError(f"{title} is not a subclass of surefoot.extend.{base.__name__}. {remedy}")
    if cls.__module__ == "__main__":
        raise OptionError(f"{title} is in a notebook or script, where workers cannot find it. {IN_A_FILE}")
    plugin = Plugin(title, reference, cls, base)
    for method in registry.required:
        if not plugin.defines(method):
            raise OptionError(f'{title} has no method "{method}". Define it in {reference}.')
    return registry.adapt(plugin)
