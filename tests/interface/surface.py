"""The public interface as it is now, one line a fact. Run this file to add what is new to pinned.txt."""

import ast
import inspect
import os
import re
import sys
import tempfile
import typing
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])  # as under pytest

import msgspec
from interface.results import RESULTS, Turn
from interface.shapes import Shapes, annotation, choices, requires, signature
from typer.main import get_command

import surefoot
from surefoot import records
from surefoot.analyst.interface import Interface
from surefoot.analyst.retrieval import Retrieval
from surefoot.cli import build_app
from surefoot.graders.base import Grader, Rule
from surefoot.graders.specs import GRADERS, RULES, class_at
from surefoot.importers.formats import FORMATS
from surefoot.importers.table_columns import FIELDS
from surefoot.metrics import conduct, effort, is_metric
from surefoot.models.prices import Price
from surefoot.models.providers import KNOWN, ProviderOptions
from surefoot.monitor.ingest.outcomes import ReportedOutcome
from surefoot.monitor.options import MonitorOptions
from surefoot.monitor.watch import gauges
from surefoot.monitor.watch.overview import Overview, ServiceSummary
from surefoot.pytest_plugin.marker import MarkerOptions
from surefoot.records.profile import TrialCounts, Use
from surefoot.records.result import Result
from surefoot.report.export import COLUMNS
from surefoot.runner.progress import Plan
from surefoot.runner.recording import Turn as RecordedTurn
from surefoot.sandbox.plain import Execution
from surefoot.studies.gate import terms
from surefoot.suite.columns import NAMES
from surefoot.suite.recipes import RECIPES
from surefoot.suite.settings import Settings
from surefoot.taps.trial import OpenStep
from surefoot.web.app import make_app
from surefoot.web.options import ServerOptions

PINNED = Path(__file__).with_name("pinned.txt")
RECORD = "python tests/interface/surface.py"
_HEADING = f"# The released interface. Every line must stay true. To add what is new: {RECORD}"
_MODULES = ("surefoot", "surefoot.analyst", "surefoot.analyst.retrieval", "surefoot.analyst.checks")
_HANDED_OUT = {"Execution": Execution, "Turn": RecordedTurn, "OpenStep": OpenStep}  # reached, though never imported
_FOR_OTHER_PACKAGES = {"Task.storable", "Task.is_conversation", "Record.spent", "Record.key"}
_NOT_BUILT_BY_USERS = {"Trial", "Profile", "Record", "Reply", "Hit", "LabelRequest", *_HANDED_OUT}
_PRIVATE = {"SUREFOOT_PROCESS", "Surefoot-Recorded"}
_SHARED = {
    records.Profile: "Profile", records.Record: "Record", records.Task: "Task", records.Grade: "Grade",
    records.Message: "Message", records.Metric: "Metric", records.Usage: "Usage", TrialCounts: "TrialCounts",
    Use: "Use", Plan: "Plan", Turn: "AnalystTurn", ServiceSummary: "Service",
}  # fmt: skip


def python():
    for module in map(import_module, _MODULES):
        own = (name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__)
        for name in getattr(module, "__all__", None) or [name for name in own if name[0] != "_"]:
            value, path = getattr(module, name), f"{module.__name__}.{name}".removeprefix("surefoot.")
            yield from _class(path, value) if inspect.isclass(value) else signature(path, value)
    for name, kind in _HANDED_OUT.items():
        yield from _class(name, kind)
    yield from (
        f"pytest.mark.surefoot({name}): {annotation(kind)}" for name, kind in MarkerOptions.__annotations__.items()
    )


def _class(path, kind):
    yield f"{path}: class"
    if issubclass(kind, BaseException):
        yield from (f"{path} is a {base.__name__}" for base in kind.__mro__[1:-2])
    is_result = issubclass(kind, Result) and kind not in _SHARED
    if kind.__name__ not in _NOT_BUILT_BY_USERS and not issubclass(kind, Result) and _has_constructor(kind):
        yield from signature(path, kind)
    hints = {} if issubclass(kind, BaseException) else typing.get_type_hints(kind)
    names = {*vars(kind), *hints, *_assigned(kind)}
    if kind in _SHARED or kind is Retrieval:
        yield f"{path} has the fields of {'json ' + _SHARED[kind] if kind in _SHARED else 'its parameters'}"
        names -= set(hints)
    elif is_result:
        yield f"{path} has the fields of its command's JSON"
        names -= set(hints)
    for name in names:
        member = inspect.getattr_static(kind, name, None)
        if name[0] == "_" or f"{path}.{name}" in _FOR_OTHER_PACKAGES:
            continue
        if inspect.isfunction(member):
            yield from signature(f"{path}.{name}", member)
        elif isinstance(member, property):
            yield f"{path}.{name}: {annotation(inspect.signature(member.fget).return_annotation)}"
        else:
            yield f"{path}.{name}" + (f": {annotation(hints[name])}" if name in hints else "")


def _has_constructor(kind):
    return issubclass(kind, msgspec.Struct) or inspect.isfunction(kind.__init__)


def _assigned(kind):
    """The attributes that its methods set."""
    nodes = ast.walk(ast.parse(inspect.getsource(kind)))
    stores = (node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    return {node.attr for node in stores if getattr(node.value, "id", None) == "self"}


def commands():
    app = get_command(build_app())
    yield from (flag for param in app.params for flag in param.opts)
    for name, command in app.commands.items():
        hints = typing.get_type_hints(inspect.unwrap(command.callback))
        yield requires(name, (param.metavar for param in command.params if param.required))
        arguments = [param for param in command.params if param.param_type_name == "argument"]
        for param in command.params:
            kind = annotation(hints[param.name]).removesuffix(" | None")
            default = "" if param.default is None or param.default is False else f" = {param.default}"
            for flag in [f"argument {arguments.index(param) + 1}"] if param in arguments else param.opts:
                yield f"{name} {flag}: {'choice' if param.type_descriptor.is_choice else kind}{default}"
                yield from choices(f"{name} {flag}", param.type_descriptor.choices or ())
    yield from choices("import --format", FORMATS)
    yield from choices("import --map", FIELDS)
    yield from (f"export --format csv, column {place}: {name}" for place, name in enumerate(COLUMNS, 1))


def settings():
    shapes = Shapes({Grader: "Grader", Rule: "Rule", Price: "Price", ProviderOptions: "Provider"}, written=True)
    yield from shapes.named()
    roots = {
        "suite": Settings,
        "suite.gate.": terms._Options,
        "monitor": MonitorOptions,
        "/v1/outcomes": ReportedOutcome,
    }
    graders = {f"graders.{name}": class_at(place) for name, place in GRADERS.items()}
    roots |= graders | {f"rules.{name}": class_at(place) for name, place in RULES.items()}
    for path, kind in (roots | {"analyst": Interface, "analyst.": Retrieval}).items():
        yield from list(shapes.of(path.rstrip("."), kind))[1:]
    yield from (f"{path} alone sets {kind.shorthand}" for path, kind in graders.items() if kind.shorthand)
    yield from (f"suite.gate.{short} means {key}" for short, key in terms._SHORT_NAMES.items())
    yield from choices("suite.tasks.recipe", RECIPES)
    yield from choices("provider", KNOWN)
    for field, others in NAMES.items():
        yield from choices(f"the column for a task's {field}", (field, *others))


def results():
    shapes = Shapes(_SHARED, written=False)
    yield from shapes.named()
    for path, kind in (RESULTS | {"/v1/monitor?service": Overview}).items():
        yield from shapes.of(path, kind)


_LISTS_ITS_VARIABLES = """
import json, os
door = os.environ["SUREFOOT_GATEWAY"]
names = [name for name, value in os.environ.items() if name.startswith("SUREFOOT_") or value.startswith(door)]
print(json.dumps({"output": names}))
"""


def observed(folder):
    """The variables that a real command is given, and the metrics of its profile."""
    task = {"input": "Go.", "requirements": [{"name": "talks", "check": {"regex": "never"}, "follow_up": "Again."}]}
    agent = {"command": [sys.executable, "-S", "-c", _LISTS_ITS_VARIABLES]}
    suite = {"tasks": [task | {"max_turns": 2}], "agent": agent, "repeats": 1, "conditions": {}, "confidence": False}
    with patch.dict(os.environ, {"PATH": os.environ["PATH"]}, clear=True):
        profile = surefoot.run(suite, store=folder, progress=False)
    [record] = surefoot.load_records(store=folder)
    yield from (f"variable given to a command: {name}" for name in set(record.output) - _PRIVATE)
    forms = ("score", "pass@3", "pass^3", "accepted_by:2", "step:NAME", *effort.KEYS, *conduct.KEYS)
    yield from (f"metric {key}" for key in (*profile.metrics, *forms) if is_metric(key))


def outside(folder):
    source = "".join(path.read_text(encoding="utf-8") for path in Path(surefoot.__file__).parent.rglob("*.py"))
    names = set(re.findall(r'"(SUREFOOT_[A-Z_]+|Surefoot-[A-Z]\w+)"', source)) - _PRIVATE
    yield from (f"{'variable' if '_' in name else 'header'} {name}" for name in names)
    for route in make_app(ServerOptions(store=folder)).router.routes():
        path = route.resource.canonical
        is_page = route.method == "GET" and not path.startswith(("/static/", "/ask/", "/talk/"))
        if is_page or (path.startswith(("/v1/", "/gateway/")) and route.method != "HEAD"):  # not the pages' own forms
            yield f"route {route.method} {path}"
    yield from (f"prometheus surefoot_{name}" for name in (*gauges._COUNTERS, *gauges._GAUGES))


def surface():
    with tempfile.TemporaryDirectory() as scratch:
        parts = {"python ": python(), "surefoot ": commands(), "key ": settings(), "json ": results()}
        lines = {prefix + line for prefix, part in parts.items() for line in part}
        return lines | {*observed(Path(scratch)), *outside(Path(scratch))}


def pinned(file=PINNED):
    return {line for line in file.read_text(encoding="utf-8").splitlines() if not line.startswith("#")}


def complaint(before, now):
    """Empty if the two agree."""
    if broken := sorted(before - now):
        instead = "".join(f"\n+ {line}" for line in sorted(now - before))
        listed = "".join(f"\n- {line}" for line in broken)
        return f"Users rely on these, and they were removed or changed. Make them true again:{listed}{instead}"
    if added := sorted(now - before):
        listed = "".join(f"\n+ {line}" for line in added)
        return f"These are new. Make them private, or promise to keep them by running `{RECORD}`:{listed}"
    return ""


def record(now, file=PINNED):
    """It only ever adds, and adds nothing while a promise is broken."""
    before = pinned(file)
    if before - now:
        sys.exit(complaint(before, now))
    file.write_text("\n".join([_HEADING, *sorted(now)]) + "\n", encoding="utf-8")
    print(f"Added {len(now - before)} lines to {file}.")


if __name__ == "__main__":
    record(surface())
