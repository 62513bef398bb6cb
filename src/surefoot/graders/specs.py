"""Graders and rules as a suite writes them."""

from pkgutil import resolve_name
from typing import Any

import msgspec
from msgspec.structs import fields, replace

from surefoot.errors import OptionError, suggest
from surefoot.files.options import convert
from surefoot.graders.base import Check, Grader, Load, Rule
from surefoot.graders.command import CommandGrader

# A new grader or rule is a class in this package, and a line here that says where: "module:Class".
GRADERS = {
    "exact": "exact:Exact",
    "contains": "contains:Contains",
    "regex": "regex:Regex",
    "number": "number:Number",
    "set": "sets:SameSet",
    "json": "structure:Json",
    "recall": "ranking:Recall",
    "ndcg": "ranking:Ndcg",
    "mrr": "ranking:ReciprocalRank",
    "tool_calls": "tool_calls:ToolCalls",
    "grounded": "grounded:Grounded",
    "python": "python:PythonGrader",
    "code": "code:CodeGrader",
    "command": "command:CommandGrader",
    "judge": "judge:JudgeGrader",
    "labelling": "surefoot.labelling.grader:Labelling",
    "sql": "sql:Sql",
    "gaia": "gaia:Gaia",
    "humaneval": "humaneval:HumanEval",
    "defog": "sql:Defog",
    "spider": "sql:Spider",
    "beir": "ranking:Ndcg",
}

RULES = {  # by the key that tells each kind from the others
    "never_call": "rules:NeverCall",
    "never_arguments": "rules:NeverArguments",
    "never_output": "rules:NeverOutput",
    "before": "rules:Before",
    "at_most": "rules:AtMost",
    "python": "python:PythonRule",
    "judge": "judge:JudgeRule",
}


def class_at(place: str) -> Any:
    return resolve_name(place if place.startswith("surefoot.") else f"surefoot.graders.{place}")


def parse_grader(spec: Any, load: Load) -> Grader:
    """A grader from its name, `{name: options}`, `{name: its main option}` or a function."""
    if callable(spec):
        spec = {"python": spec}
    bare = isinstance(spec, str)
    if not bare and not (isinstance(spec, dict) and len(spec) == 1):
        raise OptionError(
            'a grader is a name, or one name with its options. Write "exact" or "number: {tolerance: 1}".'
        )
    key, options = (spec, None) if bare else next(iter(spec.items()))
    place = () if bare else (key,)
    if key not in GRADERS:
        remedy = f'For a function, write "python: {key}".' if ":" in str(key) else suggest(str(key), GRADERS)
        raise OptionError(f'unknown grader "{key}". {remedy}', *place)
    kind: type[Grader] = class_at(GRADERS[key])
    short = options is not None and not isinstance(options, dict)
    if short and kind.shorthand is None:
        names = ", ".join(field.name for field in fields(kind))
        raise OptionError(f'the options of "{key}" are keys with values. Choose from: {names}.', *place)
    try:
        grader = convert({kind.shorthand: options} if short else options or {}, kind).prepared(load)
    except OptionError as error:
        raise OptionError(str(error), *place, *error.path[1 if short else 0 :]) from None
    if isinstance(grader, CommandGrader) and (grader.step or grader.against):
        raise OptionError('a command grades the whole trial. Leave out "step" and "against".', *place)
    return replace(grader, name=grader.name or key)


def parse_rule(spec: Any, load: Load) -> Rule:
    """A rule from its keys, or from a function."""
    if callable(spec):
        spec = {"python": spec}
    if not isinstance(spec, dict):
        raise OptionError('a rule is keys with values. Write, for example, "never_call: delete_account".')
    keys = [key for key in spec if key in RULES]
    if len(keys) > 1:
        raise OptionError(f'"{keys[0]}" and "{keys[1]}" are two rules. Give each its own item in the list.', keys[1])
    if not keys:
        known = {field.name for place in RULES.values() for field in fields(class_at(place))}
        for key in spec:
            if key not in known:
                raise OptionError(f'unknown key "{key}". {suggest(str(key), [*RULES, *sorted(known - {*RULES})])}', key)
        raise OptionError(f"the rule does not say what to check. Add one of: {', '.join(RULES)}.")
    kind: type[Rule] = class_at(RULES[keys[0]])
    rule = convert(spec, kind).prepared(load)
    return replace(rule, name=rule.name or rule.default_name())


def grader_schema() -> dict[str, Any]:
    """JSON Schema for one item of `graders`."""
    bare, forms = [], {}
    for key, place in GRADERS.items():
        options = _schema(kind := class_at(place))
        choices = [options, *([options["properties"][kind.shorthand]] if kind.shorthand else [])]
        if not options.get("required"):
            bare.append(key)
            choices.append({"type": "null"})
        forms[key] = {"description": options.get("description", ""), "anyOf": choices}
    one_key = {"type": "object", "minProperties": 1, "maxProperties": 1, "additionalProperties": False}
    return {"anyOf": [{"enum": bare}, {**one_key, "properties": forms}]}


def rule_schema() -> dict[str, Any]:
    """JSON Schema for one item of `rules`."""
    return {"anyOf": [_schema(class_at(place)) for place in RULES.values()]}


def _schema(kind: type[Check]) -> dict[str, Any]:
    _, components = msgspec.json.schema_components([kind])
    [schema] = components.values()  # options are flat, so there is nothing to refer to
    return dict(schema)
