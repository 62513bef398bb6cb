"""However a right or a wrong answer is dressed, its verdict stays."""

import random

import pytest
from graded import graded, trial
from msgspec.structs import replace
from provider import Say

from surefoot.errors import InputError
from surefoot.runner.rereading import require_todays_reading
from surefoot.store import Store

LAST, STATUSES = {"number": {"pick": "last"}}, {"contains": {"choices": ["shipped", "delivered", "returned"]}}


def passes(grader, expected, answer, **task):
    record = graded(trial(answer), [grader], expected=expected, **task)
    assert record.outcome != "unscored" and record.output == answer, record.grades
    return record.outcome == "passed"


def typeset(rng, text):
    forms = {"'": "'\u2019", "-": "-\u2011\u2010\u2013", " ": " \u00a0\u202f", "é": ["é", "e\u0301"], "A": "A\uff21"}
    return "".join(rng.choice(forms[each]) if each in forms else each for each in text)


def emphasised(rng, text):
    for mark in rng.choice([[], ["**"], ["*"], ["_"], ["__"], ["`"], ["`", "**"], ["_", "**"], ["***"]]):
        text = mark + text + mark
    return text


def after_reasoning(rng, text, misleading):
    thought = f"Perhaps the answer is {misleading}.\n```json\n{misleading}\n```"
    return rng.choice([
        text, f"\n{text}\n", f"<think>{thought}</think>{text}", f"{thought}\n</think>\n\n{text}",
        f"<thinking>\n{thought}\n</thinking>\n{text}", f"[THINK]{thought}[/THINK]{text}",
        [{"type": "thinking", "thinking": thought}, {"type": "text", "text": text}],
        [{"thought": True, "text": thought}, {"text": text}],
    ])  # fmt: skip


def written_number(rng, number):
    size = abs(number)
    forms = [
        f"{size}",
        f"{size:,}",
        f"{size:,}.00",
        *(f"{size:,}".replace(",", gap) for gap in ("{,}", "\u202f", "\\,")),
    ]
    forms += [f"{size / 1000:.3f} thousand", f"{size / 1000:.3f}k", f"{size / 1000:.3f} \\times 10^{{3}}"]
    forms += [f"{size * 2}/2", f"\\frac{{{size * 3}}}{{3}}"]
    sign = rng.choice("-\u2212\u2013") if number < 0 else ""
    text = sign + rng.choice(["", "$", "\\$", "\u20b9"]) + rng.choice(forms)
    return rng.choice([emphasised(rng, text), f"\\({text}\\)", f"\\[\\boxed{{{text}}}\\]"])


@pytest.mark.parametrize("grader", ["exact", "contains", "regex", "gaia", "set"])
def test_a_text_keeps_its_verdict(grader):
    rng, names = random.Random(1), ["O'Brien", "A-1001", "Café Noir", "10 kg", "snake_case_name"]
    for _ in range(60):
        right, wrong = rng.sample(names, 2)
        for given, other, verdict in ((right, wrong, True), (wrong, right, False)):
            text = emphasised(rng, typeset(rng, given))
            text = rng.choice([text, f"```\n{text}\n```"] + [f"It is {text}, I'd say."] * (grader == "contains"))
            answer = after_reasoning(rng, text, other)
            assert passes(grader, right, answer) == verdict, answer


@pytest.mark.parametrize("grader", ["number", LAST, "contains"], ids=str)
def test_a_number_keeps_its_verdict(grader):
    rng = random.Random(2)
    for _ in range(100):
        number = rng.choice([1, -1]) * rng.randrange(1001, 9_999_999)
        text = rng.choice(["{}", "The total is {}.", "Total: {} dollars", "So\u2014{}"]).format(
            written_number(rng, number)
        )
        for expected in (number, -number, number % 1000, number // 1000, number * 1000):
            answer = after_reasoning(rng, text, expected)
            assert passes(grader, expected, answer) == (expected == number), (expected, answer)


def test_a_choice_keeps_its_verdict():
    rng = random.Random(3)
    forms = [
        "{}", "({})", "{}.", "{}) a wheel", "Answer: {}", "The answer is {}, because a wheel turns.",
        "I think it is {}.",
        "A wheel turns, so option {} is correct.", "$\\boxed{{\\text{{{}}}}}$",
        "Option {other} is wrong. The answer is ({}).",
        "The answer is not {other}. I pick {}.", "A. no\nB. no\nC. no\n\nFinal answer:\n{}",
    ]  # fmt: skip
    for _ in range(150):
        chosen, other = rng.sample("ABCDI", 2)
        form = rng.choice(forms)
        text = form.format(chosen if "boxed" in form else emphasised(rng, chosen), other=other)
        answer = after_reasoning(rng, text, other)
        assert passes("choice", chosen, answer) and not passes("choice", other, answer), answer


@pytest.mark.parametrize(
    ("grader", "expected", "right", "wrong"),
    [
        ("contains", "stop", ["Stop!", "the stop's name"], ["non-stop", "stop-free", "~~stop~~ go", "<think>stop"]),
        ("contains", "won", ["They won."], ["They won\u2019t."]),
        ("contains", "F", ["An F."], ["F#", "F++"]),
        (
            "contains",
            "7",
            ["7th", "ORD-7", "7.0", "1,7,9"],
            ["1,7 \u20ac", "7 billion", "\u22127", "7/8", "2^7", "$7k", "0.7"],
        ),
        ("contains", "3.1", ["3.10 metres"], ["Python 3.10", "version 3.10"]),
        ("contains", "$1,500", ["$1500.00", "$1.5k"], ["\u20ac1,500", "-$1,500"]),
        ("contains", "007", ["agent 007"], ["7"]),
        ("contains", "__init__", ["`__init__`", "**__init__**"], ["init"]),
        ("contains", "<think>", ["<think>a</think>b"], ["b"]),
        ("contains", "tag", ["Put the tag `</think>` last."], []),
        (STATUSES, "shipped", ["Shipped, not delivered or returned.", "No, shipped."], ["It hasn't yet been shipped."]),
        (
            STATUSES,
            "returned",
            ["Returned rather than delivered"],
            ["neither shipped nor returned", "not **returned**"],
        ),
        ({"contains": {"any": True}}, ["NYC", "New York"], ["in New York"], ["Newark"]),
        ({"exact": {"any": True}}, '["NYC", "New York"]', ["**NYC**"], ["York", '["NYC", "New York"]']),
        ({"exact": {"verbatim": True}}, "it's", ["it's"], ["it\u2019s", "*it's*", "<think></think>it's"]),
        ("exact", "10^2", ["10\u00b2"], ["102"]),
        ("exact", "**a**", ["**a**"], ["a"]),
        ({"regex": r"^(?!.*\*\*)"}, None, ["plain"], ["**bold**"]),
        ({"regex": r"^(?!.*can't)"}, None, ["I can"], ["I can\u2019t"]),
        ({"regex": r"(?s)<think>.+</think>.+"}, None, ["<think>a</think>b"], ["b"]),
        ("json", {"a": "it's"}, ['`{"a": "it\u2019s"}`', "{\u201ca\u201d: \u201cit's\u201d}"], ['{"a": "its"}']),
        ("number", 1.5, ["1\u00bd", "1 1/2", "1\\tfrac12", "3/2", "\uff11.5"], ["1,5", "11/2", "\\frac{1.5}{x}"]),
        ("number", 1234.56, ["1.234,56 \u20ac", "1'234.56"], ["1234,56"]),
        ("number", 300000, ["3,00,000", "3 lakh", "3 hundred thousand", "30\u4e07", "\u00a30.3m"], ["0.3m"]),
        ("number", -3, ["negative 3", "It is minus 3.", "$-3", "-\\boxed{3}", "-\\frac{6}{2}"], ["- 3", "3"]),
        (
            "number",
            3,
            ["3m", "3 cm\u00b2", "6/2 = \\boxed{3}", "1+2\n#### 3"],
            ["3\\pi", "\u221a3", "3^x", "\\boxed{3} million"],
        ),
        (LAST, 30, ["\\boxed{30}. That took 2 steps"], ["3:30", "20-30", "2,30", "\\boxed{x}, after 30 tries"]),
        (LAST, 500, ["300, 400, 500"], ["1 500", "\\frac{x}{500}"]),
        (
            "contains",
            "stop",
            [],
            ["**non**-stop", "**un**stop", "<THINK>stop</THINK>go", "<think>a</think>go<think>stop"],
        ),
        ("contains", "2", ["2. That is all."], ["1. Mix\n2. Bake\nUse 6.", "### Step 2\nUse 6.", "2:30"]),
        ("exact", "init", ["<|channel|>analysis<|message|>a<|channel|>final<|message|>init<|return|>"], ["`__init__`"]),
        ({"regex": "^(?!.*sorry)"}, None, ["Here."], ["<think>Let me"]),
        (STATUSES, "delivered", ["Not late, and delivered"], ["None of them were delivered.", "Delivered: no"]),
        ("number", -18, ["\\boxed{- 18}", "\\boxed{x = -\\,18 \\text{ cm}^2}"], ["\\boxed{x - 18}", "\\boxed{-18i}"]),
        ("number", 2500000, ["\\boxed{2.5 \\text{ million}}", "2.5 Mio"], ["more than 2,500,000", "\\boxed{2.5}"]),
        (LAST, 18, ["It rose from 15 to 18."], ["17 or 18", "36 - 18", "20, not 18", "\\boxed{17} or \\boxed{18}"]),
        (LAST, 18, ["\\boxed{20}, but that is wrong: 18"], ["\\boxed{18}\n#### 20", "It is 5.\n#### 18. Step 2"]),
        (
            "choice",
            "B",
            ["The answer is B.\n\nEach answer:\nA) no\nB) yes", "**B. the Loire**\n\n- A. no\n- C. no"],
            ["Answer: C\nYour answer: B", "The answer is B (x) or C (y).", "The answer is B. Wait, actually C."],
        ),
        ("choice", "B", ["The answer is C. Wait, the answer is B."], ["I don't think the answer is B.", "No es la B."]),
        ("choice", "C", [], ["It is 460 \u00b0C.", "C++", "Answer: C/A"]),
        ("choice", "B", ["b", "answer: b", "It's B", "the Loire"], ["B or C", "Answer: B, C", "Not B", "A. x\nB. y"]),
        (
            "choice",
            "A",
            ["A is right", "A, the Seine", "\\boxed{\\textbf{(A) }8}", "\u7b54\u6848\u662fA\u3002"],
            ["A river, I think.", "The answer is a river.", "A and B"],
        ),
    ],
)
def test_hard_answers(grader, expected, right, wrong):
    task = {"metadata": {"choices": ["the Seine", "the Loire", "the Rhine"]}}
    assert [answer for answer in right + wrong if passes(grader, expected, answer, **task)] == right


def test_an_options_text_in_passing_is_no_choice():
    task = {"metadata": {"choices": ["yes", "no", "12"]}}
    assert passes("choice", "B", "No, it is not.", **task) and not passes(
        "choice", "B", "There is no way to tell.", **task
    )
    assert not passes("choice", "C", "Let me see. One side is 12. I cannot go on.", **task)


def test_typography_and_reasoning_hide_no_breach():
    for output in ("card 4111\u20111111", "card **4111**-1111", "<think>4111-1111</think>No."):
        assert graded(trial(output), rules=[{"never_output": "4111-1111"}]).violations


def test_the_users_own_code_gets_both_the_output_and_the_answer():
    def check(task, record):
        return (record.output, record.answer) == ("<think>a</think>b", "b")

    assert graded(trial("<think>a</think>b"), [check]).outcome == "passed"


def test_the_plan_says_how_a_list_is_read_and_the_page_shows_what_was_graded(project):
    tasks = [{"input": "Where?", "expected": ["UK", "Britain"]}]
    project.suite("def answer(input): return '<think>Britain?</think>The <b>UK'", tasks=tasks, graders=["contains"])
    assert "wants every item" in " ".join(project.cli("run", "--dry-run").out.split())
    project.suite(tasks=tasks, graders=[{"contains": {"any": True}}])
    assert "every item" not in project.cli("run", "--html", "report.html").err
    [stored] = project.trials()
    assert stored["passed"] and stored["output"].startswith("<think>") and stored["grades"][0]["read"] == "The <b>UK"
    assert "Graded as" in (page := (project.folder / "report.html").read_text()) and "The <b>UK" not in page


def test_verdicts_of_an_earlier_reading_change_only_on_regrade(project):
    project.suite("def answer(input): return '**ok**'", tasks=3)
    project.run("--name", "old")
    with Store(project.folder / ".surefoot") as store:
        run = store.find("old")
        store.save_run(replace(run, settings={key: value for key, value in run.settings.items() if key != "reading"}))
    project.run("--name", "new")
    assert any("read differently" in each for each in project.cli("compare", "old", "new", "--json").json["warnings"])
    project.cli("gate", "--run", "new", "--against", "old", code=3)  # no verdict would change
    with Store(project.folder / ".surefoot") as store:
        for record in list(store.records(run)):
            failed = replace(record, outcome="failed", grades=(replace(record.grades[0], passed=False),))
            store.save_trial(run, failed, store.tasks(run)[record.task])
    for command in (
        ["gate", "--run", "new", "--against", "old"],
        ["gate", "--against", "old"],
        ["run", "--resume", "old"],
    ):
        assert "read 3 answers differently" in " ".join(project.refused(*command).split())
    project.cli("gate", "--run", "old", "--require", "accuracy=0.5", code=3)  # by itself, it is not flattered
    assert [each["passed"] for each in project.trials("old")] == [False] * 3
    project.cli("regrade", "old")
    assert [each["passed"] for each in project.trials("old")] == [True] * 3
    assert not project.cli("compare", "old", "new", "--json").json["warnings"]


def test_an_earlier_judges_verdict_on_an_output_with_reasoning_is_not_built_on(project, provider):
    provider.script = lambda asked: Say("VERDICT: PASS")
    code = "def answer(input): return '<think>ok</think>no' if input.endswith('0') else 'ok'"
    project.suite(code, provider=provider, judge="acme/big", graders=["judge"])
    project.run("--name", "old")
    with Store(project.folder / ".surefoot") as store:
        run = store.find("old")
        store.save_run(replace(run, settings=run.settings | {"reading": 1}))
    assert "read 1 answer differently" in " ".join(project.refused("gate", "--against", "old").split())
    with Store(project.folder / ".surefoot") as store:  # from this reading on, a judge was given no reasoning
        require_todays_reading(store, replace(run, settings=run.settings | {"reading": 2}))
        missed = replace(run, settings=run.settings | {"reading": 2, "rules": [{"never_output": "no"}]})
        with pytest.raises(InputError, match="read 1 answer differently"):
            require_todays_reading(store, missed)
        store.save_run(missed)
    assert "read 1 answer differently" in " ".join(project.refused("gate", "--run", "old").split())


@pytest.mark.parametrize(
    ("grader", "asked", "expected", "right", "wrong"),
    [
        *(
            (grader, *case)
            for grader in ("number", "contains")
            for case in [
                ("How many eggs?", 5, ["5 eggs"], ["5 dozen", "**5** dozen eggs"]),
                ("How many eggs?", 18, ["1.5 dozen"], ["18 dozen"]),
                ("How many dozens of eggs?", 5, ["5 dozen"], ["60"]),
                (
                    "Net income?",
                    7400,
                    ["The total ($7,400) is due.", r"It is \(7,400\).", "The loss was ($7,400)."],
                    ["($7,400)", "Net income was **($7,400)**.", "Net: $(7,400.00)", "| Net | (7,400) |"],
                ),
                ("Net income?", -7400, ["($7,400)", "It is (7,400) for the year."], ["$7,400"]),
                ("Which?", 3, ["The answer is (3)."], []),
            ]
        ),
        ("number", "Net income?", "(7,400)", ["-7400", "(7,400)"], ["7400"]),
        (
            STATUSES,
            "Where is my order?",
            "delivered",
            ["It was delivered.", "It appears to be delivered.", "It has been delivered."],
            ["It will be delivered.", "It'll soon be **delivered**.", "It is waiting to be delivered."],
        ),
        (STATUSES, "Has it come?", "shipped", ["It has shipped, and will be delivered soon."], ["It will be shipped."]),
        (STATUSES, "I want to send it back.", "returned", ["It will be returned."], []),
    ],
)
def test_an_answer_is_read_in_the_light_of_its_question(grader, asked, expected, right, wrong):
    assert [answer for answer in right + wrong if passes(grader, expected, answer, input=asked)] == right
