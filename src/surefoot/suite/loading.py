"""A suite, read and checked as far as it can be without running anything."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, cast

import msgspec
from msgspec import Struct

from surefoot.agents.loading import Loader
from surefoot.conditions.prompts import lost_literals
from surefoot.errors import InputError, OptionError, suggest
from surefoot.graders import Grader, Rule, parse_grader, parse_rule
from surefoot.graders.steps import ungradable
from surefoot.models.providers import full_name, without_password
from surefoot.models.wire import WIRES
from surefoot.records import Task, as_text, plain
from surefoot.records.values import masked
from surefoot.suite.conversations import CheckReader, Place, UserOptions, located
from surefoot.suite.recipes import RECIPES
from surefoot.suite.recipes.base import Entry
from surefoot.suite.settings import Settings, TaskFile
from surefoot.suite.strategy import StrategyOptions
from surefoot.suite.tasks import Table, checked
from surefoot.tables.options import convert
from surefoot.tables.rows import Row, read_rows
from surefoot.tables.yaml import Document, read_yaml

DEFAULT_FILE = "surefoot.yaml"


class Overrides(Struct, frozen=True, omit_defaults=True):
    """What a command's flags change in a suite. A resumed run keeps them."""

    repeats: int | None = None
    limit: int | None = None
    model: str | None = None
    params: dict[str, Any] = {}
    concurrency: int | None = None
    budget: float | None = None
    cluster: str | None = None
    seed: int | None = None
    person: bool | None = None  # is the user, and can accept work that nothing else would grade


@dataclass
class Suite:
    settings: Settings
    document: Document
    path: Path | None  # None for a suite given in Python
    folder: Path
    overrides: Overrides
    load: Loader
    tasks: dict[str, Task] = field(default_factory=dict)
    graders: list[Grader] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    checks: dict[str, list[Grader]] = field(default_factory=dict)  # by task, one for each requirement
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # shown before a run, and not stored
    task_file: Path | None = None

    @property
    def name(self) -> str:
        if self.settings.name or self.path is None:
            return self.settings.name or "run"
        return self.folder.resolve().name if self.path.name == DEFAULT_FILE else self.path.stem

    @property
    def is_judged(self) -> bool:
        checks: list[Grader | Rule] = [*self.graders, *self.rules, *self.distinct_checks()]
        return bool(self.settings.rubric) or any(check.judged for check in checks)

    @property
    def has_conversations(self) -> bool:
        return any(task.is_conversation for task in self.tasks.values())

    def distinct_checks(self) -> list[Grader]:
        return list({id(check): check for checks in self.checks.values() for check in checks}.values())

    def graders_for(self, task: Task) -> list[Grader]:
        """The default grader is not for a task that requirements or a person will decide."""
        is_default = "graders" not in self.document.value and self.settings.graders == ["exact"]
        has_verdict = task.requirements or (self.overrides.person and task.expected is None)
        return [] if has_verdict and is_default else self.graders

    @cached_property
    def grades_slowly(self) -> bool:
        """Whether grading waits on a model or on the user's own code."""
        checks: list[Grader | Rule] = [*self.graders, *self.rules]
        return bool(self.settings.rubric) or any(
            check.judged or check.slow or type(check).__module__.endswith(("python", "command")) for check in checks
        )

    def locating(self, *parents: str | int) -> Any:
        """A context in which an error about an option gets this file's name and line."""
        return _locating(self.document, *parents)

    def described(self) -> dict[str, Any]:
        """The settings as a run stores them: JSON, without the tasks or any password."""
        settings = msgspec.to_builtins(msgspec.structs.replace(self.settings, tasks=[]), enc_hook=_function_name)
        del settings["tasks"]
        settings["agent"]["http"] = settings["agent"]["http"] and without_password(settings["agent"]["http"])
        for provider in settings["providers"].values():
            provider["base_url"] = provider["base_url"] and without_password(provider["base_url"])
        settings["overrides"] = msgspec.to_builtins(self.overrides, enc_hook=_function_name)
        return dict(masked(plain(settings)))


def _function_name(value: Any) -> str:
    return (
        f"{getattr(value, '__module__', '')}:{value.__qualname__}"
        if hasattr(value, "__qualname__")
        else as_text(plain(value))
    )


@contextmanager
def _locating(document: Document, *parents: str | int) -> Iterator[None]:
    try:
        yield
    except OptionError as error:
        path = (*parents, *error.path)
        keys = ".".join(key for key in path if isinstance(key, str))
        named = not keys or f'"{keys}"' in str(error)
        raise InputError(f"{document.where(path)}{'' if named else f' ({keys})'}: {error}") from None


def load_suite(
    source: Path | str | Mapping[str, Any], overrides: Overrides | None = None, *, to_grade: bool = False
) -> Suite:
    """From a file, or from the same keys in Python, where functions may stand in place of their names.

    A suite that is only `to_grade` stored trials needs no agent and no tasks. With neither tasks nor graders it
    applies only its rules.
    """
    overrides = overrides or Overrides()
    path = None if isinstance(source, Mapping) else Path(source)
    if path is not None and path.is_dir():
        path /= DEFAULT_FILE
    if path is not None and not path.exists():
        raise InputError(f"there is no suite file {path}. Name one, or write a starter with `surefoot init`.")
    document = read_yaml(path) if path else Document(Path("the suite"), source)
    if not isinstance(document.value, Mapping):
        raise InputError(
            f'{document.path}: a suite is a set of keys, among them "tasks" and "agent". See `surefoot init`.'
        )
    folder = path.parent if path else Path()
    with _locating(document):
        unneeded = {"agent": {"python": "none"}, "tasks": []} if to_grade else {}
        settings = read_settings(unneeded | dict(document.value), overrides)
        suite = Suite(settings, document, path, folder, overrides, Loader(folder))
        _read_checks(suite)
        if "tasks" in document.value:
            _read_tasks(suite)
        elif "graders" not in document.value:
            suite.graders.clear()
        check_strategy(suite)
    return suite


def check_strategy(suite: Suite) -> None:
    if (strategy := suite.settings.strategy) is not None:
        with suite.locating("strategy"):
            if suite.has_conversations and strategy != StrategyOptions():
                raise OptionError("a strategy tries a task afresh, which a conversation cannot be. Remove one of them.")
            strategy = strategy.checked(suite.graders, suite.tasks.values())
        suite.settings = msgspec.structs.replace(
            suite.settings, strategy=strategy if strategy != StrategyOptions() else None
        )


def read_settings(given: dict[str, Any], overrides: Overrides) -> Settings:
    if callable(given.get("agent")) or isinstance(given.get("agent"), str):
        given["agent"] = {"python": given["agent"]}
    if isinstance(given.get("tasks"), Path):
        given["tasks"] = str(given["tasks"])
    for key in ("graders", "rubric", "keep"):
        if isinstance(given.get(key), str):
            given[key] = [given[key]]
    if isinstance(given.get("user"), str) and given["user"] != "script":
        raise OptionError('the user is "script", or a model: write "user: {model: openai/gpt-5}".', "user")
    if isinstance(names := given.get("conditions"), list) and all(isinstance(name, str) for name in names):
        given["conditions"] = dict.fromkeys(names)
    if isinstance(conditions := given.get("conditions"), dict):  # `faults:` alone asks for the defaults
        given["conditions"] = {name: {} if options is None else options for name, options in conditions.items()}
    settings = convert(given, Settings)
    if isinstance(file := settings.tasks, TaskFile) and file.recipe is not None:
        if file.recipe not in RECIPES:
            raise OptionError(f'unknown recipe "{file.recipe}". {suggest(file.recipe, RECIPES)}', "tasks", "recipe")
        if file.columns or file.input is not None:
            raise OptionError('a recipe knows its own columns. Remove "columns" and "input".', "tasks", "recipe")
        if "graders" not in given:
            settings = msgspec.structs.replace(settings, graders=[file.recipe])
    flags = {key: getattr(overrides, key) for key in ("repeats", "model", "concurrency", "budget", "seed")}
    agent = msgspec.structs.replace(settings.agent, params=settings.agent.params | overrides.params)
    settings = msgspec.structs.replace(settings, agent=agent, **{key: v for key, v in flags.items() if v is not None})
    agent.check()
    if faults := settings.conditions.faults:
        _under(faults.check, "conditions", "faults")
    for name, provider in settings.providers.items():
        if provider.format is not None and provider.format not in WIRES:
            raise OptionError(
                f'unknown format "{provider.format}". Choose from: {", ".join(WIRES)}.', "providers", name, "format"
            )
    for name in settings.prices:
        _under(lambda name=name: full_name(name), "prices", name)
    for index, pattern in enumerate(settings.keep):
        if not (parts := PurePosixPath(pattern).parts) or pattern.startswith("/") or ".." in parts:
            raise OptionError('name files inside the scratch folder, such as "*.html" or "src/**".', "keep", index)
    if isinstance(user := settings.user, UserOptions):
        user = UserOptions(model=_under(lambda name=user.model: full_name(name), "user", "model"))
    names = {
        key: _under(lambda name=name: full_name(name), key)
        for key in ("model", "judge")
        if (name := getattr(settings, key))
    }
    return msgspec.structs.replace(settings, user=user, **names)


def _under(check: Any, *path: str | int) -> Any:
    try:
        return check()
    except OptionError as error:
        raise error.under(*path) from None


def _read_checks(suite: Suite) -> None:
    for index, spec in enumerate(suite.settings.graders):
        with suite.locating("graders", index):
            suite.graders.append(parse_grader(spec, suite.load))
            suite.graders[-1].check_machine()
    if suite.graders and all(grader.step for grader in suite.graders):
        raise OptionError('every grader is of one step, so nothing decides a trial. Add one without "step".', "graders")
    if suite.graders and not any(grader.decides and not grader.step for grader in suite.graders):
        raise OptionError('no grader decides a trial. Add one without "decides: false" or "step".', "graders")
    for index, spec in enumerate(suite.settings.rules):
        with suite.locating("rules", index):
            rule = parse_rule(spec, suite.load)
            if any(rule.name == earlier.name for earlier in suite.rules):
                raise OptionError(f'two rules are named "{rule.name}". Give each its own name.')
            suite.rules.append(rule)
    if suite.settings.rubric and not suite.settings.judge:
        raise OptionError('a rubric needs a model to judge. Add a key such as "judge: openai/gpt-5".', "rubric")
    if suite.is_judged and not suite.settings.judge:
        place = "graders" if any(grader.judged for grader in suite.graders) else "rules"
        raise OptionError(
            'a judged grader or rule needs a model to judge. Add a key such as "judge: openai/gpt-5".', place
        )


def _read_tasks(suite: Suite) -> None:
    given = suite.settings.tasks
    file = None if isinstance(given, list) else given if isinstance(given, TaskFile) else TaskFile(file=given)
    if file is None:
        where = suite.document.where(("tasks",))
        rows = [_inline_row(suite, index, item) for index, item in enumerate(cast("list[Any]", given))]
    else:
        path = suite.task_file = suite.folder / file.file
        where, rows = str(path), list(read_rows(path, suite.notes.append))
    if not rows:
        raise InputError(
            f'{where}: there are no tasks. Add one, such as {{"input": "What is 2 + 2?", "expected": "4"}}.'
        )

    def place(index: int) -> Place:
        is_written = file is None and suite.path is not None
        return lambda keys: suite.document.where(("tasks", index, *keys)) if is_written else rows[index].where

    made: Iterable[tuple[str, Task]]
    if file and file.recipe:
        entries = (Entry(row, position, path, suite.folder) for position, row in enumerate(rows, 1))
        made = RECIPES[file.recipe](entries)
    else:
        table = Table(rows, where, file, place)
        made = table.tasks()
        suite.notes += table.notes

    tasks = list(checked(made, lambda task: ungradable(task, suite.graders_for(task))))
    reader = CheckReader(suite.load, has_judge=bool(suite.settings.judge))
    for index, task in enumerate(tasks):
        if task.is_conversation:
            try:
                tasks[index] = _conversation(suite, task, reader)
            except OptionError as error:
                raise located(error, place(index)) from None
    suite.tasks = {task.id: task for task in tasks[: suite.overrides.limit]}
    if suite.settings.conditions.prompts:
        lossy = [
            t.id
            for t in suite.tasks.values()
            if any(lost_literals(as_text(t.input), as_text(p)) for p in t.paraphrases)
        ]
        if lossy:
            suite.warnings.append(
                f"Paraphrases of {', '.join(lossy[:5])}{' and others' if lossy[5:] else ''} drop a number, a quotation "
                "or an id. Check that they still ask the same thing."
            )


def _conversation(suite: Suite, task: Task, reader: CheckReader) -> Task:
    """The task as it is stored, where a check that is a function has only its name."""
    if not task.requirements and suite.settings.user == "script" and not suite.overrides.person:
        raise OptionError('a script needs "requirements". Add some, or "user: {model: ...}" to the suite.', "persona")
    suite.checks[task.id] = reader.checks(task)
    stored = [
        msgspec.structs.replace(each, check=plain(msgspec.to_builtins(each.check, enc_hook=_function_name)))
        for each in task.requirements
    ]
    return msgspec.structs.replace(task, requirements=tuple(stored))


def _inline_row(suite: Suite, index: int, item: Any) -> Row:
    where = suite.document.where(("tasks", index)) if suite.path else f"the suite, task {index + 1}"
    values = item
    if isinstance(item, Task):
        values = msgspec.to_builtins(msgspec.structs.replace(item, requirements=()))
        if item.requirements:
            values["requirements"] = [msgspec.structs.asdict(each) for each in item.requirements]
    if not isinstance(values, dict):
        raise InputError(f"{where}: a task is a set of keys, such as {{input: What is 2 + 2?, expected: 4}}.")
    return Row(where, values)
