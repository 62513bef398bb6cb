"""Graders and rules as a suite writes them."""

from typing import Any

import msgspec
from msgspec.structs import fields, replace

from surefoot.errors import OptionError, suggest
from surefoot.graders.base import Check, Grader, Load, Rule
from surefoot.graders.code import CodeGrader
from surefoot.graders.command import CommandGrader
from surefoot.graders.contains import Contains
from surefoot.graders.exact import Exact
from surefoot.graders.gaia import Gaia
from surefoot.graders.grounded import Grounded
from surefoot.graders.humaneval import HumanEval
from surefoot.graders.judge import JudgeGrader, JudgeRule
from surefoot.graders.labelling.grader import Labelling
from surefoot.graders.number import Number
from surefoot.graders.python import PythonGrader, PythonRule
from surefoot.graders.ranking import Ndcg, Recall, ReciprocalRank
from surefoot.graders.regex import Regex
from surefoot.graders.rules import AtMost, Before, NeverArguments, NeverCall, NeverOutput
from surefoot.graders.sets import SameSet
from surefoot.graders.sql import Defog, Spider, Sql
from surefoot.graders.structure import Json
from surefoot.graders.tool_calls import ToolCalls
from surefoot.tables.options import convert

GRADERS: dict[str, type[Grader]] = {
    "exact": Exact,
    "contains": Contains,
    "regex": Regex,
    "number": Number,
    "set": SameSet,
    "json": Json,
    "recall": Recall,
    "ndcg": Ndcg,
    "mrr": ReciprocalRank,
    "tool_calls": ToolCalls,
    "grounded": Grounded,
    "python": PythonGrader,
    "code": CodeGrader,
    "command": CommandGrader,
    "judge": JudgeGrader,
    "labelling": Labelling,
    "sql": Sql,
    "gaia": Gaia,
    "humaneval": HumanEval,
    "defog": Defog,
    "spider": Spider,
    "beir": Ndcg,
}

RULES: dict[str, type[Rule]] = {  # by the key that tells each kind from the others
    "never_call": NeverCall,
    "never_arguments": NeverArguments,
    "never_output": NeverOutput,
    "before": Before,
    "at_most": AtMost,
    "python": PythonRule,
    "judge": JudgeRule,
}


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
    kind = GRADERS[key]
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
        known = {field.name for kind in RULES.values() for field in fields(kind)}
        for key in spec:
            if key not in known:
                raise OptionError(f'unknown key "{key}". {suggest(str(key), [*RULES, *sorted(known - {*RULES})])}', key)
        raise OptionError(f"the rule does not say what to check. Add one of: {', '.join(RULES)}.")
    rule = convert(spec, RULES[keys[0]]).prepared(load)
    return replace(rule, name=rule.name or rule.default_name())


def grader_schema() -> dict[str, Any]:
    """JSON Schema for one item of `graders`."""
    bare, forms = [], {}
    for key, kind in GRADERS.items():
        options = _schema(kind)
        choices = [options, *([options["properties"][kind.shorthand]] if kind.shorthand else [])]
        if not options.get("required"):
            bare.append(key)
            choices.append({"type": "null"})
        forms[key] = {"description": options["description"], "anyOf": choices}
    one_key = {"type": "object", "minProperties": 1, "maxProperties": 1, "additionalProperties": False}
    return {"anyOf": [{"enum": bare}, {**one_key, "properties": forms}]}


def rule_schema() -> dict[str, Any]:
    """JSON Schema for one item of `rules`."""
    return {"anyOf": [_schema(kind) for kind in RULES.values()]}


def _schema(kind: type[Check]) -> dict[str, Any]:
    _, components = msgspec.json.schema_components([kind])
    [schema] = components.values()  # options are flat, so there is nothing to refer to
    return dict(schema)
