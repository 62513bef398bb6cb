"""A plugin's grader or rule, which runs as a Python function does: with a time limit, in the graders' process."""

from typing import Any

from msgspec.structs import fields

from surefoot.errors import OptionError, describe, suggest
from surefoot.files.options import convert
from surefoot.graders.base import Judge, Load, watched_calls
from surefoot.graders.python import PluginMethod, PythonGrader, PythonRule, isolated
from surefoot.plugins import Plugin
from surefoot.records import Record, Task
from surefoot.records.coverage import RuleTools


class PluginRule(PythonRule, frozen=True, kw_only=True):
    """A rule whose class says whether it reads the tool calls."""

    def tools(self) -> RuleTools | None:
        return RuleTools() if self.python.cls.reads_tool_calls else None

    async def breach(self, task: Task, record: Record, judge: Judge | None) -> str | None:
        if self.python.cls.reads_tool_calls:
            watched_calls(record)
        return await super().breach(task, record, judge)


def plugin_grader(plugin: Plugin, options: dict[str, Any], load: Load) -> PythonGrader:
    """The options that every grader takes stand among the plugin's own."""
    shared = [field.name for field in fields(PythonGrader) if field.name != "function"]
    own = {key: value for key, value in options.items() if key not in shared}
    common = {key: value for key, value in options.items() if key in shared}
    return convert(common | {"function": plugin_method(plugin, "grade", own, load, shared)}, PythonGrader)


def plugin_method(plugin: Plugin, name: str, options: dict[str, Any], load: Load, shared: list[str]) -> PluginMethod:
    """Checks the plugin's own options. `shared` are the further keys that may stand beside them."""
    try:
        own = [field.encode_name for field in fields(plugin.cls)]
        for key in set(own) & set(shared):
            raise OptionError(f'{plugin.title} has an option "{key}", which every grader has. Rename it in the class.')
        for key in options:
            if key not in own:
                remedy = suggest(str(key), own + shared) if own or shared else "It has no options."
                raise OptionError(f'unknown key "{key}". {remedy}', key)
        convert(options, plugin.cls)
    except OptionError:
        raise
    except (Exception, SystemExit) as error:
        raise OptionError(f"{plugin.title} could not take its options ({describe(error)}). Fix its class.") from None
    return isolated(PluginMethod(plugin.cls, name, options), plugin.reference, load)
