"""promptfoo's tests as tasks. The verdicts here are those that promptfoo 0.120 gives, unless a test says otherwise."""

import json

import pytest
from graded import graded, trial
from provider import Say

from surefoot.errors import InputError
from surefoot.records import Usage
from surefoot.suite import load_suite

ECHO = "def answer(input): return input"
HAS_X = {"type": "contains", "value": "x"}
PERSON = {"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}}}


def configure(project, config, file="promptfooconfig.yaml", options=None, **keys):
    project.write(file, config if isinstance(config, str) else json.dumps(config, indent=1))
    project.suite(ECHO, tasks={"file": file, "recipe": "promptfoo", **(options or {})}, **keys)


def load(project, *arguments, **keys):
    configure(project, *arguments, **keys)
    return list(load_suite(project.folder).tasks.values())


def one(*assertions, prompt="{{q}}", **test):
    return {"prompts": [prompt], "tests": [{"vars": {"q": "x"}, "assert": list(assertions)} | test]}


def outcome(answer, *assertions, **record):
    return graded(trial(answer, **record), ["promptfoo"], expected=list(assertions)).outcome


@pytest.mark.parametrize(
    ("type", "value", "passing", "failing"),
    [
        ("equals", "Oslo", ["Oslo", "<think>Bergen?</think>Oslo"], ["oslo", "Oslo.", "**Oslo**"]),
        ("equals", 5.0, ["5", 5], ["5.0"]),
        ("equals", {"a": [1]}, ['{ "a": [1.0] }', {"a": [1]}], ['{"a": [true]}', '{"a": [1], "b": 2}']),
        ("contains", 12, ["120"], ["1 2"]),
        ("icontains", "OSLO", ["in oslo"], ["Bergen"]),
        ("contains-any", ["a", 7], ["a", "7"], ["A"]),
        ("icontains-all", ["a", "b"], ["B A"], ["a"]),
        ("starts-with", "Dear", ["Dearest"], [" Dear"]),
        ("regex", r"^\d+$", ["12"], ["12\n", "a\n12", "\u0663"]),
        ("regex", r"(?<n>a)\s[^]b{,2}", ["a\xa0\nb{,2}"], ["a \nbb"]),
        ("is-json", None, ["[1]", "3"], ["```json\n{}\n```", "NaN", ""]),
        ("contains-json", None, ['So: {"a": {"b": "}"}}.'], ["[1, 2]", "no"]),
    ],
)
def test_each_assertion_and_its_negation(type, value, passing, failing):
    for answer in [*passing, *failing]:
        found = [outcome(answer, {"type": name, "value": value}) for name in (type, f"not-{type}")]
        assert found == (["passed", "failed"] if answer in passing else ["failed", "passed"]), answer


def test_schemas_distances_and_limits():
    for type, answer in (("is-json", '{"id": %s}'), ("contains-json", 'See {"a": 1} and {"id": %s}')):
        assert [outcome(answer % id, {"type": type, "value": PERSON}) for id in (1, '"1"')] == ["passed", "failed"]
    near = {"type": "levenshtein", "value": "kitten", "threshold": 2}
    assert [outcome(answer, near) for answer in ("sittin", "sitting")] == ["passed", "failed"]
    quick, cheap = {"type": "latency", "threshold": 500}, {"type": "cost", "threshold": 0.01}
    assert [outcome("x", quick, seconds=s) for s in (0.5, 0.6, None)] == ["passed", "failed", "unscored"]
    costs = [Usage(1, cost=0.01), Usage(1, cost=0.02), Usage(1), Usage(0, cost=0.0)]
    assert [outcome("x", cheap, usage=usage) for usage in costs] == ["passed", "failed", "unscored", "unscored"]
    assert outcome("y", cheap, HAS_X) == "failed"


def test_no_answer_and_a_crash_pass_no_negation():
    lacks = {"type": "not-contains", "value": "sorry"}
    assert [outcome(None, lacks), outcome("", lacks, ending="crashed")] == ["failed", "failed"]


def test_thresholds_weigh_scores_and_a_weight_of_0_decides_nothing():
    a, b, c = ({"type": "contains", "value": value} for value in "abc")
    weighted = {"type": "assert-set", "threshold": 0.75, "assert": [a | {"weight": 3}, b]}
    assert [outcome(answer, weighted) for answer in "ab"] == ["passed", "failed"]
    inner = {"type": "assert-set", "threshold": 0.5, "assert": [a, b]}
    assert [outcome(answer, inner, c) for answer in ("ac", "c", "ab")] == ["passed", "failed", "failed"]
    outer = {"type": "assert-set", "threshold": 0.8, "assert": [inner, c]}  # a set that passes by half scores a half
    assert [outcome(answer, outer) for answer in ("ac", "abc")] == ["failed", "passed"]
    assert outcome("a", a, b | {"weight": 0}) == "passed"


def test_a_config_brings_its_prompt_defaults_and_files(project):
    project.write("ask.txt", "{{ tone | upper }}: {% for n in notes %}{{ n.items }};{% endfor %}{{ city }}\n")
    project.write("city.txt", "Rome\n")
    project.write("more/a.csv", 'city,__expected1,__expected2,__metadata:kind\nOslo,"contains-all: a, b",Oslo,north\n')
    config = """
        prompts: [file://ask.txt]
        providers: [echo]
        assertionTemplates: {polite: {type: not-icontains, value: "{{ tone }} no", metric: tone}}
        defaultTest:
          vars: {tone: calm, notes: [{items: [1, true]}]}
          assert: [$ref: "#/assertionTemplates/polite"]
        tests:
          - description: cities
            vars: {city: [Bern, "file://city.txt"]}
            threshold: 0.5
            options: {suffix: "?"}
            assert: [{type: equals, value: {id: 1}}]
          - file://more/*.csv
    """
    polite = {"type": "not-icontains", "value": "calm no"}
    half = [{"type": "assert-set", "threshold": 0.5, "assert": [polite, {"type": "equals", "value": {"id": 1}}]}]
    row = [polite, {"type": "contains-all", "value": ["a", "b"]}, {"type": "equals", "value": "Oslo"}]
    assert [(task.id, task.input, task.expected, task.metadata) for task in load(project, config)] == [
        ("cities.1", "CALM: 1,true;Bern?", half, {}),
        ("cities.2", "CALM: 1,true;Rome?", half, {}),
        ("2", "CALM: 1,true;Oslo", row, {"kind": "north"}),
    ]


def test_a_variable_may_use_others_and_keeps_text_that_only_looks_like_a_template(project):
    variables = {"q": "{{a}} {{b}} {{c}}", "a": "${#list[@]}", "b": "Dear {{name}}", "c": "{{d}}!", "d": "x"}
    assert load(project, one(HAS_X, vars=variables))[0].input == "${#list[@]} Dear {{name}} x!"


def test_the_input_is_a_chat_the_chosen_prompt_or_the_variables(project):
    project.write("chat.json", '[{"role": "user", "content": "Say {{q}}"}]')
    config = {
        "prompts": ["file://chat.json", "2: {{q}}"],
        "tests": [{"vars": {"q": 'a "b"', "n": 1}, "assert": [HAS_X]}],
    }
    inputs = [load(project, config, options={"prompt": chosen})[0].input for chosen in (1, 2, "{{n}}!", False)]
    assert inputs == [[{"role": "user", "content": 'Say a "b"'}], '2: a "b"', "1!", {"q": 'a "b"', "n": 1}]
    [task] = load(project, "question,__Expected\n3 x 4?,contains:12\n", "t.csv")
    assert (task.input, task.expected) == ("3 x 4?", [{"type": "contains", "value": "12"}])
    project.suite(tasks="t.csv")
    with pytest.raises(InputError, match=r"line 2: .* an assertion of promptfoo.*recipe: promptfoo"):
        load_suite(project.folder)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (one(HAS_X, {"type": "javascript", "value": "true"}), 'line 6: the assertion "javascript" is not supported'),
        (one({"type": "assert-set", "assert": [{"type": "similar"}]}), '"similar" is not supported'),
        (one({"type": "not-llm-rubric", "value": "x"}), '"not-llm-rubric" is not supported'),
        (one(HAS_X | {"transform": "output.trim()"}), '"transform" in the assertion "contains"'),
        (one(HAS_X, options={"transform": "output"}), '"transform" in "options"'),
        (one(HAS_X, providerOutput="x"), '"providerOutput" in a test'),
        (one(HAS_X) | {"defaultTest": {"assertScoringFunction": "f"}}, '"assertScoringFunction"'),
        (one(HAS_X) | {"scenarios": [{}]}, '"scenarios" is not supported'),
        (one(HAS_X) | {"prompts": ["a", "b"]}, "there are 2 prompts"),
        (one(), "has no assertion"),
        (one(HAS_X | {"weight": 0}), "every answer would pass"),
        (one(HAS_X, threshold=0), "every answer would reach"),
        (one({"type": "contains-any", "value": ["{{ lacking }}"]}), "with nothing empty"),
        (one({"type": "llm-rubric", "value": "Is kind"}), "needs a model to judge"),
        (one({"type": "regex", "value": "(?i)x"}), "JavaScript has no"),
        (one({"type": "is-json", "value": {"format": "uri"}}), 'the format "uri"'),
        (one({"type": "equals", "value": "file://check.py"}), "is code or media"),
        (one(HAS_X, vars={"q": "file://.env"}), "is hidden, or outside"),
        (one(HAS_X, vars={"q": "{{q}}{{q}}"}), "refer to each other"),
        (one(HAS_X, prompt="{{ env.HOME }}"), 'it reads "env"'),
        (one(HAS_X, prompt="{{ q | shout }}"), "shout"),
        (one(HAS_X, prompt="{{ q.__class__() }}"), "is not supported"),
        ({"tests": ["file://absent.csv"]}, 'no file "absent.csv"'),
        ({"tests": ["file://promptfooconfig.yaml"]}, '"tests" in a test'),
        ({"tests": [{"$ref": "#/tests/0"}]}, "lead back to themselves"),
        ({"tests": [{"vars": {"q": "?", "a": "x"}, "assert": [HAS_X | {"value": "{{a}}"}]}]}, '"a" may be the answer'),
        ("q,__expected\nx,similar(0.8):y\n", 'line 2: the assertion "similar"'),
        ("q,__expected\nx,fn:output.length\n", '"javascript" is not supported'),
        ("q,__expected\nx,is-sql\n", '"is-sql" is not supported'),
        ("q,__expected\nx,latency:500\n", "latency(5)"),
        ("q,__expected,__providerOutput\nx,x,x\n", '"__providerOutput" is not supported'),
    ],
)
def test_what_is_not_supported_is_refused_by_name(project, config, words):
    project.write(".env", "A=1")
    with pytest.raises(InputError) as refusal:
        load(project, config, "t.csv" if isinstance(config, str) else "promptfooconfig.yaml")
    assert words in str(refusal.value)


def test_other_graders_cannot_displace_the_assertions_but_can_decide_a_test_that_has_none(project):
    with pytest.raises(InputError, match='Add "promptfoo"'):
        load(project, one(HAS_X), graders=[{"regex": "x"}])
    configure(project, one(), graders=["promptfoo", {"regex": "x"}])
    suite = load_suite(project.folder)
    assert [grader.name for grader in suite.graders_for(suite.tasks["1"])] == ["regex"]


def test_a_changed_assertion_is_a_changed_task(project):
    def write(second):
        tests = [{"vars": {"q": "x"}, "assert": [HAS_X | {"value": value}]} for value in ("x", second)]
        project.write("promptfooconfig.yaml", json.dumps({"prompts": ["{{q}}"], "tests": tests}))

    write("y")
    project.suite(ECHO, tasks="promptfooconfig.yaml")
    project.run("--name", "old")
    assert [each["outcome"] for each in project.trials()] == ["passed", "failed"]
    write("x")
    assert 'task "2" changed in expected' in project.refused("run", "--resume")
    assert "1 task changed" in project.refused("gate", "--against", "old")
    project.run("--name", "new")
    assert "changed under the same id" in project.cli("compare", "old", "new", "--json").out
    project.cli("regrade", "old")
    assert [each["outcome"] for each in project.trials("old")] == ["passed", "passed"]


def test_a_rubric_goes_to_the_suites_judge_only_while_it_can_matter(project, provider):
    provider.script = lambda asked: Say("VERDICT: FAIL" if b"Is long" in asked.body else "VERDICT: PASS")
    table = "q,__expected1,__expected2\nx,grade:Is short,x\nx,llm-rubric:Is long,x\nx,grade:Is short,y\n"
    configure(project, table, "t.csv", provider=provider, judge="acme/big")
    project.run()
    assert [each["outcome"] for each in project.trials()] == ["passed", "failed", "failed"]
    assert len(provider.asked) == 2


def test_an_assertion_that_an_empty_cell_hollows_out_is_warned_of(project):
    project.write("tests.csv", 'q,city,__expected\nHi,Bern,"regex: .*{{city}}"\nHo,,"regex: .*{{city}}"\n')
    project.suite(
        "def answer(input): return 'No'", tasks={"file": "tests.csv", "recipe": "promptfoo", "prompt": "{{q}}"}
    )
    assert 'In task "2", an assertion uses the variable "city", which is empty' in str(project.run()["warnings"])
