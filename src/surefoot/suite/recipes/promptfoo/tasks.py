"""Turns promptfoo's tests into tasks: the filled-in prompt is the input, and the assertions are what is expected.

The agent's input depends on the config's prompts, and on `prompt` beside the suite's `file`:

- With one prompt, it is that prompt, filled in. A chat prompt in JSON or YAML gives a list of messages.
- With several prompts, choose one, as in `prompt: 2`.
- With no prompt, or `prompt: false`, it is the test's one variable, or else an object of them all. That object is
  refused if an assertion uses one of the variables, since it may be the answer.
- With `prompt: "Q: {{question}}"` or `prompt: file://p.txt`, it is that template, filled in.

A test may have these keys:

- `vars`. A list of texts, or a pattern of files, gives a task for each combination, up to 10,000.
- `assert` and `threshold`. All assertions must pass. With a `threshold`, their weighted mean score must reach it
  instead.
- `description` is the task's id, if no other test has it. Otherwise the id is the test's position.
- `metadata` is the task's metadata.
- `options` may hold `prefix`, `suffix`, `disableVarExpansion` and `disableDefaultAsserts`. `provider` and `runSerially`
  have no effect.

The assertions of `defaultTest` are added to each test's, and its other keys are defaults.
"""

import csv
import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from surefoot.errors import InputError, OptionError, suggest
from surefoot.files.yaml import parse_yaml
from surefoot.graders.assertions import LISTS, RUBRIC, SCHEMAS, SET, require_supported
from surefoot.graders.base import listed
from surefoot.graders.promptfoo import Promptfoo
from surefoot.graders.steps import ungradable
from surefoot.models.current import EXAMPLE_JUDGE
from surefoot.records import Task, as_text, plain
from surefoot.suite.recipes.base import TaskSource
from surefoot.suite.recipes.promptfoo.config import FILE, PromptfooConfig, PromptfooTest, located
from surefoot.suite.recipes.promptfoo.templates import Renderer, dump

_TEST_KEYS = ("description", "vars", "assert", "threshold", "metadata", "options")
_OPTIONS = ("prefix", "suffix", "disableVarExpansion", "disableDefaultAsserts", "provider", "runSerially")
_ASSERTION_KEYS = ("type", "value", "threshold", "weight", "assert", "metric", "provider")
_MOST_STEPS = 6
_MOST_COMBINATIONS = 10_000


def read(source: TaskSource) -> Iterator[tuple[str, Task]]:
    suite, config = source.suite, PromptfooConfig(source)
    if not any(isinstance(grader, Promptfoo) and not grader.step and not grader.against for grader in suite.graders):
        raise OptionError('none of them checks the tests\' assertions. Add "promptfoo" to the list.', "graders")
    maker = _TaskMaker(config, _prompt(source, config))
    if not (tests := list(config.tests())):
        raise InputError(f'{source.path}: there are no tests. Add some under "tests".')
    names = [as_text(test.keys.get("description") or "").strip() for test in tests]
    counts = Counter(names)
    for position, (test, name) in enumerate(zip(tests, names, strict=True), 1):
        with located(test.where):
            tasks = maker.tasks(test, name if name and counts[name] == 1 and not name.isdigit() else str(position))
            if maker.has_rubric and not suite.settings.judge:
                raise OptionError(
                    f'"{RUBRIC}" needs a model to judge. Give the suite a key such as "judge: {EXAMPLE_JUDGE}".'
                )
        yield from ((test.where, task) for task in tasks)
    if maker.gives_object and source.file.prompt is None:
        suite.notes.append(
            "There is no prompt, so the agent gets all of a test's variables. `prompt` gives a template."
        )
    if maker.has_rubric:
        suite.notes.append(f'"{RUBRIC}" is decided by the suite\'s judge, {suite.settings.judge}.')
        suite.graders[:] = [
            replace(grader, rubrics=True).prepared(suite.load) if isinstance(grader, Promptfoo) else grader
            for grader in suite.graders
        ]
    for where, task, hint in maker.unfilled:
        if problem := ungradable(task, suite.graders_for(task)):
            raise InputError(f"{where}: {hint} As it is, {problem}")
    suite.warnings += [
        f'Task "{id}" has no variable "{name}", so the template has nothing in its place.'
        for name, id in list(maker.lacking.items())[:3]
    ]
    suite.warnings += [
        f'In task "{id}", an assertion uses the variable "{name}", which is empty, so it may pass any answer.'
        for name, id in list(maker.blank.items())[:3]
    ]


def _prompt(source: TaskSource, config: PromptfooConfig) -> str | None:
    """The one template that makes the inputs, or None if the variables are the input."""
    chosen = source.file.prompt
    if chosen is False:
        return None
    try:
        prompts = config.templates(chosen) if isinstance(chosen, str) else config.prompts()
    except OptionError as error:
        raise error.under("tasks", "prompt") from None
    if isinstance(chosen, int) and chosen is not True:
        if chosen > len(prompts):
            raise OptionError(f"there is no prompt {chosen}: the config has {len(prompts)}.", "tasks", "prompt")
        return prompts[chosen - 1]
    if len(prompts) > 1:
        raise InputError(
            f"{config.where('prompts')}: there are {len(prompts)} prompts, and a run measures one. Choose one: "
            f"tasks: {{file: {source.file.file}, recipe: promptfoo, prompt: 1}}. With `prompt: false` the agent gets "
            "the variables."
        )
    return prompts[0] if prompts else None


class _TaskMaker:
    def __init__(self, config: PromptfooConfig, prompt: str | None) -> None:
        self._config, self._prompt = config, prompt
        self.has_rubric = self.gives_object = False
        self.lacking: dict[str, str] = {}  # each variable that a template wants and a test lacks, with such a task
        self.blank: dict[str, str] = {}  # each that an assertion uses and a test leaves empty, with such a task
        self.unfilled: list[tuple[str, Task, str]] = []  # tasks where an assertion wants it, with place and remedy
        with located(config.where("defaultTest")):
            self._default = self._checked(PromptfooTest("", config.default_test(), config.folder))

    def tasks(self, test: PromptfooTest, id: str) -> list[Task]:
        """One for each combination of its variables. Raises OptionError."""
        own, default = self._checked(test), self._default
        variables, options, metadata = (default[key] | own[key] for key in ("vars", "options", "metadata"))
        given = ([] if options.get("disableDefaultAsserts") else default["assert"]) + own["assert"]
        threshold = own["threshold"] if own.get("threshold") is not None else default.get("threshold")
        if threshold is not None and given:
            given = [{"type": SET, "threshold": threshold, "assert": given}]
        combinations = self._combinations(variables, expand=not options.get("disableVarExpansion"))
        tasks = []
        for number, each in enumerate(combinations, 1):
            asking, checking = Renderer(each), Renderer(each)
            expected = [self._assertion(assertion, checking) for assertion in given]
            name = f"{id}.{number}" if len(combinations) > 1 else id
            tasks.append(
                Task(name, plain(self._input(asking, checking, options)), plain(expected) or None, plain(metadata))
            )
            for variable in sorted((asking.used | checking.used) - each.keys()):
                self.lacking.setdefault(variable, name)
            for variable in sorted(checking.used & each.keys()):
                if each[variable] is None or not as_text(each[variable]).strip():
                    self.blank.setdefault(variable, name)
            if variable := min(checking.used - each.keys(), default=""):
                hint = f'an assertion uses the variable "{variable}", which the test lacks. {suggest(variable, each)}'
                self.unfilled.append((test.where, tasks[-1], hint))
        return tasks

    def _checked(self, test: PromptfooTest) -> dict[str, Any]:
        """Its keys, with those that hold several values always there."""
        _require_known(test.keys, _TEST_KEYS, "a test")
        keys: dict[str, Any] = {"vars": {}, "options": {}, "metadata": {}, "assert": []} | {
            k: v for k, v in test.keys.items() if v is not None
        }
        if isinstance(keys["vars"], str | list) and all(isinstance(name, str) for name in listed(keys["vars"])):
            parts = [self._config.data(name, test.folder) for name in listed(keys["vars"])]
            if all(isinstance(part, dict) for part in parts):
                keys["vars"] = {name: value for part in parts for name, value in part.items()}
        for key, kind in (("vars", dict), ("options", dict), ("metadata", dict), ("assert", list)):
            if not isinstance(keys[key], kind):
                raise OptionError(f'"{key}" must be {"a list" if kind is list else "keys with values"}. Correct it.')
        _require_known(keys["options"], _OPTIONS, '"options"')
        if "assert" in keys["vars"]:
            raise OptionError('"assert" stands under "vars", where nothing checks it. Indent it less.')
        return keys

    def _combinations(self, variables: dict[str, Any], expand: bool) -> list[dict[str, Any]]:
        """A list of texts, or a pattern of files, gives the test once for each."""
        each = [self._values(value, expand) for value in variables.values()]
        if math.prod(map(len, each)) > _MOST_COMBINATIONS:
            raise OptionError(f"its lists make over {_MOST_COMBINATIONS:,} combinations. Shorten them.")
        return [_resolved(dict(zip(variables, values, strict=True))) for values in product(*each)]

    def _values(self, value: Any, expand: bool) -> list[Any]:
        if isinstance(value, str) and value.startswith(FILE):
            return [*map(self._config.variable, self._config.paths(value))]
        if expand and isinstance(value, list) and value and isinstance(value[0], str):
            return [each for item in value for each in self._values(item, expand=False)]
        return [value.removesuffix("\n") if isinstance(value, str) else value]

    def _input(self, asking: Renderer, checking: Renderer, options: dict[str, Any]) -> Any:
        prefix, suffix = (as_text(options.get(key) or "") for key in ("prefix", "suffix"))
        variables, remedy = asking.variables, 'Add a template beside the file, such as prompt: "{{question}}".'
        if self._prompt is not None:
            return _filled(prefix + self._prompt + suffix, asking)
        if not variables:
            raise OptionError('the test has no "vars" and there is no prompt, so it has no input. Add one.')
        if len(variables) == 1 and isinstance(only := next(iter(variables.values())), str):
            return prefix + only + suffix
        if prefix or suffix:
            raise OptionError(f"there is no prompt for the prefix or suffix to go on. {remedy}")
        if shared := sorted(checking.used & variables.keys()):
            raise OptionError(
                f'with no prompt the agent gets every variable, and "{shared[0]}" may be the answer, since an '
                f"assertion uses it. {remedy}"
            )
        self.gives_object |= len(variables) > 1
        return next(iter(variables.values())) if len(variables) == 1 else variables

    def _assertion(self, given: Any, checking: Renderer) -> dict[str, Any]:
        """With only what decides it, so that renaming a metric changes no task."""
        if not isinstance(given, dict) or not isinstance(name := given.get("type"), str):
            raise OptionError('an assertion has a "type". Write it like {type: contains, value: Paris}.')
        require_supported(name)
        _require_known(given, _ASSERTION_KEYS, f'the assertion "{name}"')
        made: dict[str, Any] = {"type": name} | {
            key: given[key] for key in ("threshold", "weight") if given.get(key) is not None
        }
        for key in made.keys() - {"type"}:
            if type(made[key]) not in (int, float) or not math.isfinite(made[key]):
                raise OptionError(f'the "{key}" of "{name}" is not a number. Write it like 0.5.')
        if name == SET:
            parts = listed(given.get("assert") or [])
            return made | {"assert": [self._assertion(part, checking) for part in parts]}
        if "assert" in given:
            raise OptionError(f'only "{SET}" holds other assertions, and this is "{name}". Indent them less.')
        self.has_rubric |= name == RUBRIC
        kind, value = name.removeprefix("not-"), self._value(given.get("value"), checking)
        if kind in LISTS and isinstance(value, str):
            value = [item.strip() for item in next(csv.reader([value.replace("\n", " ")], skipinitialspace=True))]
        if kind in SCHEMAS and isinstance(value, str):
            value = parse_yaml(value, Path(f'the schema of "{name}"'), frozenset()).value
        return made if value is None else made | {"value": value}

    def _value(self, value: Any, checking: Renderer) -> Any:
        if isinstance(value, list):
            return [self._value(item, checking) if isinstance(item, str) else item for item in value]
        if isinstance(value, str) and value.startswith("package:"):
            raise OptionError('a value from a "package:" is not supported. Write it out.')
        if isinstance(value, str):
            return self._config.data(value) if value.startswith(FILE) else checking.text(value)
        return value


def _require_known(given: dict[str, Any], known: tuple[str, ...], owner: str) -> None:
    for key in given:
        if key not in known:
            raise OptionError(f'"{key}" in {owner} is not supported. Remove it. Supported: {", ".join(known)}.')


def _resolved(variables: dict[str, Any]) -> dict[str, Any]:
    """A variable may be a template over the others."""
    known = variables
    for _ in range(_MOST_STEPS):
        filled = {name: _with_others(value, known) for name, value in variables.items()}
        if filled == known:
            return known
        known = filled
    raise OptionError("its variables refer to each other in a circle, or too long a chain. Write them out.")


def _with_others(value: Any, variables: dict[str, Any]) -> Any:
    if not isinstance(value, str) or not re.search(r"\{\{.*\}\}|\{%.*%\}", value):
        return value
    filler = Renderer(variables)
    filled = filler.text(value)
    return filled if filler.used <= variables.keys() else value


def _filled(prompt: str, asking: Renderer) -> Any:
    """Text, or a list of messages. In a prompt that is JSON, each text is filled in by itself."""
    try:
        parsed = json.loads(prompt)
    except (ValueError, RecursionError):
        text = asking.text(prompt)
    else:
        text = dump(asking.value(parsed), 2) if isinstance(parsed, list | dict) else asking.text(prompt)
    if text.lstrip().startswith("- role:"):
        return parse_yaml(text, Path("the prompt"), frozenset()).value
    with suppress(ValueError, RecursionError):
        messages = json.loads(text)
        if isinstance(messages, list) and messages and all(isinstance(m, dict) and "role" in m for m in messages):
            return messages
    return text
