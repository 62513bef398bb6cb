"""Help pages and usage errors, in the words of the rest of the interface."""

import inspect
import re
from itertools import groupby
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

_EXAMPLE = "Example: "


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        arguments = [param for param in self.get_params(ctx) if param.param_type_name == "argument"]
        shapes = [_shape(argument) for argument in arguments]
        dashes = ["[OPTIONS]", "--"] if self.name == "mcp" else []
        formatter.write_usage(ctx.command_path, " ".join([*dashes, *shapes] if dashes else [*shapes, "[OPTIONS]"]))
        _describe(self.help, formatter)
        _list("Arguments", [(_name(argument), _explained(argument)) for argument in arguments], formatter)
        _list_options(self.get_params(ctx), formatter)


class CommandList(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write_usage(ctx.command_path, "COMMAND [OPTIONS]")
        _describe(self.help, formatter)
        width = max(map(len, self.commands))
        for question, commands in groupby(self.commands.values(), lambda command: vars(command)["rich_help_panel"]):
            formatter.write_paragraph()
            formatter.write(f"{question}\n")
            with formatter.indentation():
                formatter.write_dl([(str(each.name).ljust(width), _summary(each.help)) for each in commands])
        _list_options(self.get_params(ctx), formatter)


def _summary(text: str | None) -> str:
    return (text or "").partition("\n")[0]


def _describe(text: str | None, formatter: Any) -> None:
    with formatter.indentation():
        for paragraph in inspect.cleandoc(text or "").split("\n\n"):
            formatter.write_paragraph()
            if paragraph.startswith(_EXAMPLE):  # never wrapped, so that it can be copied
                formatter.write(f"  {paragraph}\n")
            else:
                formatter.write_text(paragraph)


def _list_options(params: list[Any], formatter: Any) -> None:
    options = [param for param in params if param.param_type_name == "option"]
    _list("Options", [(_name(option), _explained(option)) for option in options], formatter)


def _list(title: str, rows: list[tuple[str, str]], formatter: Any) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows, col_max=min(24, formatter.width // 4))


def _name(param: Any) -> str:
    if param.param_type_name == "argument":
        return str(param.metavar)
    return ", ".join(sorted(param.opts, key=len)) + ("" if param.is_flag else f" {param.metavar}")


def _shape(argument: Any) -> str:
    shape = _name(argument) + ("..." if argument.nargs == -1 else "")
    return shape if argument.required else f"[{shape}]"


def _explained(param: Any) -> str:
    text: str = param.help
    if param.param_type_name == "option" and param.multiple:
        text += " May be repeated."
    if param.default is not None and param.default is not False and "Default:" not in text:
        text += f" Default: {param.default}."
    return text


def usage_error(error: typer.TyperException) -> str:
    """One line, as every other error is."""
    context, param = getattr(error, "ctx", None), getattr(error, "param", None)
    if param is not None and error.message:
        wanted = error.message.partition(", unable to parse")[0].removeprefix("Value error, ")
        message = f"{_name(param)}: " + re.sub(r"^Input should be", "it must be", wanted)
    elif context and not context.parent and getattr(error, "option_name", None) in ("--json", "--store"):
        message = "write --json and --store after the command."
    else:
        message = error.format_message()
        message = message[:1].lower() + message[1:]
    stop = "" if message.endswith((".", "?")) else "."
    return message + stop + (f" See `{context.command_path} --help`." if context else "")
