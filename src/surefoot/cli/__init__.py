"""The command line. Each command is a module that parses, calls one function and shows the result.

Commands import what they need when they run, so that `--help` is quick.
"""

import io
import os
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from surefoot.cli.common import say
from surefoot.errors import SurefootError

COMMANDS = {
    "demo": "demo",
    "init": "init",
    "run": "run",
    "talk": "talk",
    "import": "import_",
    "runs": "runs",
    "report": "report",
    "regrade": "regrade",
    "export": "export",
    "compare": "compare",
    "gate": "gate",
    "plan": "plan",
    "explain": "explain",
    "audit": "audit",
    "align": "align",
    "criteria": "criteria",
    "try": "try_",
    "tune": "tune",
    "ask": "ask",
    "memory": "memory",
    "serve": "serve",
    "mcp": "mcp",
    "schema": "schema",
}
INTERRUPTED = 130


def _version(asked: bool) -> None:
    if asked:
        print(f"surefoot {import_module('surefoot').__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Find out how far an AI agent can be relied on.

    Start with `surefoot init` and `surefoot run`, or see a real model measured with `surefoot demo`.
    """


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name, module in COMMANDS.items():
        app.command(name)(import_module(f"surefoot.cli.{module}").command)
    return app


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # as CI systems stop a job
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # a shell's background job
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # files and pipes get UTF-8, and a terminal what it can show
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        if sys.argv[1:3] == ["mcp", "--"]:  # it starts for every trial, and the rest are the server's arguments
            import_module("surefoot.cli.mcp").command(sys.argv[3:])
        build_app()(_with_optional_values(sys.argv[1:]), prog_name="surefoot")
    except SurefootError as error:
        say(f"Error: {error}")
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        os._exit(0)  # the reader, such as `head`, has all that it wants


def _with_optional_values(arguments: list[str]) -> list[str]:
    """`--resume` may stand alone, which typer cannot express."""
    if "--resume" not in arguments:
        return arguments
    at = arguments.index("--resume") + 1
    following = arguments[at] if at < len(arguments) else "-"
    alone = following.startswith("-") or following.endswith((".yaml", ".yml"))
    return [*arguments[:at], "", *arguments[at:]] if alone else arguments
