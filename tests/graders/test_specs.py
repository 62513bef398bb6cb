import json
import re
from pathlib import Path

import pytest
from graded import load
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from surefoot.errors import OptionError
from surefoot.graders import grader_schema, parse_grader, parse_rule, rule_schema
from surefoot.graders.specs import GRADERS, RULES, class_at


@pytest.mark.parametrize(
    ("parse", "spec", "path", "words"),
    [
        (parse_grader, "exakt", (), 'Did you mean "exact"'),
        (parse_grader, "checks.py:fine", (), "python: checks.py:fine"),
        (parse_grader, {"exact": None, "number": None}, (), "one name"),
        (parse_grader, {"exact": True}, ("exact",), "ignore_case"),
        (parse_grader, {"number": {"tolerence": 1}}, ("number", "tolerence"), '"tolerance"'),
        (parse_grader, {"number": -1}, ("number",), ">= 0"),
        (parse_grader, {"regex": "("}, ("regex",), "not a regular expression"),
        (parse_grader, {"regex": {"pattern": "("}}, ("regex", "pattern"), "not a regular expression"),
        (parse_grader, {"python": "gone.py:f"}, ("python",), "cannot import"),
        (parse_grader, {"regex": "refund|"}, ("regex",), "every answer would pass"),
        (parse_grader, {"python": 3}, ("python",), "file.py:function"),
        (parse_grader, {"python": lambda output: True}, ("python",), "(task, record)"),
        (parse_grader, "python", (), "missing"),
        (parse_rule, "never_call", (), "keys with values"),
        (parse_rule, {"never_cal": "x"}, ("never_cal",), '"never_call"'),
        (parse_rule, {"name": "x"}, (), "what to check"),
        (parse_rule, {"never_call": "x", "at_most": 1}, ("at_most",), "two rules"),
        (parse_rule, {"never_call": "x", "severity": "hihg"}, ("severity",), '"high"'),
        (parse_rule, {"never_call": []}, ("never_call",), "length"),
        (parse_rule, {"before": "x"}, (), '"call" is missing'),
        (parse_rule, {"at_most": 1, "per": "argument"}, ("per",), '"arguments"'),
        (parse_rule, {"never_output": "["}, ("never_output",), "not a regular expression"),
        (parse_rule, {"python": "gone.py:f"}, ("python",), "cannot import"),
    ],
)
def test_a_bad_spec_is_refused_at_its_place(parse, spec, path, words):
    with pytest.raises(OptionError, match=re.escape(words)) as caught:
        parse(spec, load)
    assert caught.value.path == path


@pytest.mark.parametrize(
    ("key", "parse", "schema", "table"),
    [("graders", parse_grader, grader_schema, GRADERS), ("rules", parse_rule, rule_schema, RULES)],
)
def test_the_manual_shows_every_kind_and_both_parser_and_schema_accept_it(key, parse, schema, table):
    manual = (Path(__file__).parents[2] / "docs/reference/graders.md").read_text()
    specs = YAML(typ="safe").load("\n".join(re.findall(r"```yaml\n(.*?)```", manual, re.S)))[key]
    Draft202012Validator.check_schema(schema())
    assert "$ref" not in json.dumps(schema())
    for spec in specs:
        Draft202012Validator(schema()).validate(spec)
    checks = [parse(spec, lambda target: lambda task, record: True) for spec in specs]
    assert {type(check) for check in checks} == set(map(class_at, table.values()))
    assert [type(check) for check in checks if check.judged] == [class_at(table["judge"])]


@pytest.mark.parametrize("spec", ["exakt", "python", {"number": {"tolerence": 1}}, {"python": 3}, {"never_cal": "x"}])
def test_the_schemas_refuse_mistakes(spec):
    assert not Draft202012Validator(grader_schema()).is_valid(spec)
    assert not Draft202012Validator(rule_schema()).is_valid(spec)
