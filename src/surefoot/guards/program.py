"""A guards file in a running program: its guards, with the tools that it names marked and the rest accounted for."""

import gc
import sys
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from types import FunctionType

from surefoot.agents.loader import ProgramLoader
from surefoot.agents.tools import NamedTool, ToolOptions, mark_tools
from surefoot.conditions.schedules import MODEL
from surefoot.errors import InputError
from surefoot.files.options import convert
from surefoot.files.yaml import locating_in
from surefoot.graders.base import listed
from surefoot.guards.conversation import GuardedConversation, OnProblem
from surefoot.guards.file import guards_in, read_document
from surefoot.guards.kinds import USER, ArgumentFrom, Guard, Retry
from surefoot.taps.tools import marked_tools

_SDKS = ("openai", "anthropic", "google.genai", "litellm")
_MISSPELT = 0.8  # how alike two names are


class ProgramGuards:
    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        """Raises InputError."""
        self._document = read_document(path)
        self._load = ProgramLoader(path.parent)
        self._warn = warn
        self._guards = guards_in(self._document, self._load)
        self.hearing = [g.name for g in self._guards if isinstance(g, ArgumentFrom) and USER in listed(g.from_)]
        self._tools = self._named_tools()
        self._mark()
        self._check_known()

    def conversation(self, id: str | None, on_problem: OnProblem) -> GuardedConversation:
        return GuardedConversation(self._guards, id, on_problem)

    def guards_of(self, tool: str) -> list[Guard]:
        return [guard for guard in self._guards if (tools := guard.tools()) is None or tool in tools]

    def keep_marked(self) -> None:
        """If a suite that runs in this process had marked them first, it takes its marks off when it ends."""
        if self._tools and not self._marked <= marked_tools():
            self._mark()

    def _named_tools(self) -> list[NamedTool]:
        agent = self._document.value.get("agent")
        if not isinstance(agent, dict) or (given := agent.get("tools")) is None:
            return []
        with locating_in(self._document, "agent", "tools"):
            return convert({"writes": given} if isinstance(given, list | str) else given, ToolOptions).listed()

    def _mark(self) -> None:
        for place in {str(tool.given).rpartition(":")[0] for tool in self._tools}:
            file = (self._load.folder / place).resolve()
            other = getattr(sys.modules.get(file.stem), "__file__", None) if place.endswith(".py") else None
            if other and Path(other).resolve() != file and file.stem not in sys.stdlib_module_names:
                self._warn(
                    f'{self._document.path} names tools in {file}, but the program has imported "{file.stem}" from '
                    f"{other}, whose tools are not guarded. If that is a copy, keep the guards file beside it."
                )
        with locating_in(self._document):
            mark_tools(self._tools, self._load)  # for good
        self._marked = marked_tools()

    def _check_known(self) -> None:
        """A tool may be marked later, or be given to `Model.run` unmarked, so only a misspelt name is refused."""
        for index, guard in enumerate(self._guards):
            about = f'{self._document.where(("guards", index))}: the guard "{guard.name}"'
            for name in (name for name in guard.named_tools() if name not in self._marked):
                meant = get_close_matches(name, self._marked, n=1, cutoff=_MISSPELT)
                if meant and not _is_in_the_program(name):
                    raise InputError(
                        f'{about} is on "{name}", and this program has no such tool. Did you mean "{meant[0]}"? '
                        "If not, import that tool first."
                    )
                self._warn(
                    f'{about} is on "{name}", which is not marked in this process. Unless it is given to '
                    'surefoot.Model.run, it is not guarded. Mark it with @surefoot.tool, or name it in "agent.tools".'
                )
            if guard.tools() is None and not self._marked:
                self._warn(
                    f"{about} is on every tool, and none is marked in this process. Only those given to "
                    'surefoot.Model.run are guarded. Mark them with @surefoot.tool, or name them in "agent.tools".'
                )
            if isinstance(guard, Retry) and MODEL in listed(guard.retry) and sys.modules.keys() & _SDKS:
                self._warn(
                    f"{about} retries the calls of surefoot.Model only. To guard those of a provider's own client, "
                    "point it at the gateway of `surefoot serve`."
                )


def _is_in_the_program(name: str) -> bool:
    """Whether some function has this name, or defines one that has."""
    functions = (each for each in gc.get_objects() if type(each) is FunctionType)
    return any(
        function.__name__ == name or any(getattr(own, "co_name", None) == name for own in function.__code__.co_consts)
        for function in functions
    )
