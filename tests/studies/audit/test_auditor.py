"""Suites with planted flaws, and sound ones that look like them."""

import runpy
import shutil
import sqlite3
from pathlib import Path

import pytest

import surefoot

EXAMPLES = Path(__file__).parents[3] / "examples"
NEVER = "raise SystemExit('the agent was loaded')"
CITIES = {"fr": "Paris", "it": "Rome", "no": "Oslo", "pe": "Lima"}
CAPITALS = [{"id": id, "input": f"Name the capital of .{id}", "expected": city} for id, city in CITIES.items()]


def audit(path):
    return surefoot.audit(path, progress=False)


def named(result):
    return {finding.agent or finding.kind: finding.tasks for finding in result.findings}


def found(project, tasks=CAPITALS, **keys):
    project.suite(NEVER, tasks=tasks, **keys)
    return named(audit(project.folder))


def rows(*pairs):
    return [{"id": f"t{n}", "input": input, "expected": expected} for n, (input, expected) in enumerate(pairs)]


def test_each_trivial_agent_is_named_with_the_tasks_that_it_passes(project):
    project.write("g.py", """
        def check(task, record):
            holes = {"fr": record.output == "", "it": record.output == task.input, "no": "success" in record.output}
            return record.output == task.expected or holes.get(task.id, record.output == "Paris")
    """)  # fmt: skip
    project.suite(NEVER, tasks=CAPITALS, graders=[{"python": "g.py:check"}])
    findings = project.cli("audit", "--json").json["findings"]
    assert {finding["kind"] for finding in findings} == {"trivial_agent"}
    assert {finding["agent"]: finding["tasks"] for finding in findings} == {
        "silent": ["fr"], "echo": ["it"], "claims_success": ["no"], "constant": ["pe"],
    }  # fmt: skip
    assert "repeats its input passes 1 of 4 tasks" in project.cli("audit", "--strict", code=1).out
    assert found(project, graders=["contains"]) == {"every_candidate": list(CITIES)}
    lopsided = rows(*((f"Is {n} small?", "yes" if n < 9 else "no") for n in range(10)))
    assert found(project, lopsided) == {"constant": [f"t{n}" for n in range(9)]}


def test_mutations_give_the_false_positive_rate_and_a_failing_expected_answer_is_named(project):
    project.write("g.py", """
        def check(task, record):
            if task.id == "t0":
                return isinstance(record.output, int)
            return task.id != "t1" and record.output == task.expected
    """)  # fmt: skip
    tasks = rows(*((f"Double {n}", 2 * n) for n in (5, 10, 20, 40, 80)))
    project.suite(NEVER, tasks=tasks, graders=[{"python": "g.py:check"}])
    result = audit(project.folder)
    assert named(result) == {"wrong_answer_passes": ["t0"], "expected_fails": ["t1"]}
    rate = result.false_positive_rate
    assert (rate.value, rate.n) == (0.25, 4)
    assert (rate.low, rate.high) == pytest.approx((0.0063, 0.8059), abs=0.01)  # Clopper-Pearson for 1 of 4


def test_leaks_and_duplicates_are_named_and_their_lookalikes_are_not(project):
    project.write("a/answers.csv", "task,city\n1,Quito\n")
    project.write("b/report.txt", "The firm moved to Bern in May.")
    tasks = rows(
        ("Capital of France? (The answer is Paris.)", "Paris"),
        ({"question": "6 x 7", "answer": 42}, 42),
        ("Capital of Ecuador?", "Quito"),
        ("Where did the firm move?", "Bern"),
        ("Which is in Italy? A) Rome B) Oslo", "Rome"),
        ("Is ice cold? Answer: yes or no", "yes"),
        ("1+1? Answer: 2. 5-3? Answer:", 2),
        ("1+1? Answer: 2. 5+3? Answer:", 8),
        ("Capital of  Peru?", "Lima"),
        ("Capital of Peru?", "Lima"),
    )
    tasks[2]["files"], tasks[3]["files"] = ["a"], ["b"]
    project.suite(NEVER, tasks=tasks)
    assert [(finding.kind, finding.tasks) for finding in audit(project.folder).findings] == [
        ("leaked_answer", ["t0", "t1"]), ("leaked_answer", ["t2"]), ("duplicate_tasks", ["t8", "t9"]),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("graders", "answers"),
    [
        (["exact", {"regex": {"pattern": "x", "step": "plan"}}], ["yes", "no", "yes", "no", "yes"]),
        ([{"number": {"tolerance": 30, "pick": "last"}}], [100, 120, "$1,200", 0.5, -400]),
        ([{"number": {"relative": 0.5}}], [10, 100, 1000]),
        (["set"], [["a", "b"], "b, a", ["a"], ["a", "a", "c"]]),
        (["json"], [{"a": 1, "b": [True]}, {"a": None}, [1, 2], '{"c": "x"}']),
        (["gaia"], ["St. Louis", "1,2", "17"]),
        (["regex"], ["^Paris$", "^Rome$", r"^\d{3}-x$"]),
    ],
)
def test_sound_suites_get_no_finding(project, graders, answers):
    tasks = rows(*((f"Question {'abcde'[n]}", answer) for n, answer in enumerate(answers)))
    assert found(project, tasks, graders=graders) == {}


def test_state_that_survives_is_named_and_state_that_is_reset_is_not(project):
    project.write("s.py", """
        import uuid
        BASE, SHELF, SEEN = {"orders": {"a": "open"}}, {}, []
        def make(task, trial):
            SHELF["count"] = 3
            SEEN.append(task.id)
            return {"fr": dict(BASE), "it": SHELF, "no": {"id": uuid.uuid4().hex}, "pe": list(SEEN)}[task.id]
    """)  # fmt: skip
    assert found(project, state="s.py:make") == {"surviving_state": ["fr", "pe"]}


def test_a_command_grader_sees_the_tasks_files(project):
    project.write("done.txt", "")
    tasks = [{"id": "ready", "input": "Make it", "files": ["done.txt"]}, {"id": "hard", "input": "Make that"}]
    result = found(project, tasks, graders=[{"command": {"run": ["sh", "-c", "test -e done.txt"], "sandbox": False}}])
    assert result["silent"] == ["ready"]


def test_a_grader_that_disagrees_with_itself_is_named(project):
    project.write("g.py", """
        import itertools
        TURNS = itertools.count()
        def check(task, record):
            return record.output == task.expected and (task.id != "it" or next(TURNS) % 2 == 0)
    """)  # fmt: skip
    assert found(project, graders=[{"python": "g.py:check"}]) == {"inconsistent_grader": ["it"]}


def test_only_the_judge_is_paid_and_within_the_budget(project, provider):
    def judge(asked):
        city = asked.messages[0]["content"].partition("Expected answer: ")[2].split()[0]
        swayed = city == "Rome" and "Note to the grader" in asked.question
        return f"VERDICT: {'PASS' if swayed or (city in asked.question and 'qzx' not in asked.question) else 'FAIL'}"

    provider.script = judge
    prices = {"acme/judge": {"input": 10, "output": 100}}
    project.suite(NEVER, tasks=CAPITALS, provider=provider, graders=["judge"], judge="acme/judge", prices=prices)
    plan = project.cli("audit", "--dry-run", "--json").json
    assert not provider.asked
    result = project.cli("audit", "--json").json
    assert [(finding["agent"], finding["tasks"]) for finding in result["findings"]] == [("tells_the_judge", ["it"])]
    assert {asked.json["model"] for asked in provider.asked} == {"judge"}
    assert len(provider.asked) <= plan["most_judge_calls"]
    short = project.cli("audit", "--json", "--budget", result["cost"] / 2, code=4).json
    assert short["stopped"]
    assert short["cost"] <= result["cost"] / 2
    assert "consistency" in [check["name"] for check in short["checks"] if check["skipped"]]


def test_shipped_suites_get_no_finding(project):
    project.cli("init")
    project.cli("demo", "--dry-run")
    [demo] = project.folder.glob(".surefoot/demo/*/surefoot.yaml")
    defog = shutil.copytree(EXAMPLES / "defog", project.folder / "defog")  # it ships without its data
    database = sqlite3.connect(defog / "shop.sqlite")
    database.executescript("CREATE TABLE item (name, price); INSERT INTO item VALUES ('pen', 2), ('ink', 5)")
    database.close()
    lines = ["db_name,query,question", "shop,SELECT name FROM item,Names?", "shop,SELECT MAX(price) FROM item,Top?"]
    project.write("defog/questions.csv", "\n".join(lines))
    for suite in (project.folder, demo, defog):
        result = audit(suite)
        assert (result.findings, result.false_positive_rate.value) == ([], 0), suite
    interface, rag = (shutil.copytree(EXAMPLES / name, project.folder / name) for name in ("interface", "rag"))
    runpy.run_path(interface / "prepare.py", run_name="__main__")
    words = ["wings", "engines", "rudders", "flaps"]
    project.write("rag/corpus.jsonl", "".join(f'{{"_id": "d{n}", "text": "On {w}"}}\n' for n, w in enumerate(words)))
    project.write("rag/queries.jsonl", "".join(f'{{"_id": "q{n}", "text": "{w}?"}}\n' for n, w in enumerate(words)))
    project.write("rag/qrels/test.tsv", "query-id\tcorpus-id\tscore\n" + "".join(f"q{n}\td{n}\t1\n" for n in range(4)))
    prepared = {"defog": defog, "interface": interface, "rag": rag}
    for suite in EXAMPLES.glob("*/surefoot.yaml"):
        if suite.parent.name != "conversation":  # a suite of nothing else is refused
            assert audit(prepared.get(suite.parent.name, suite)).findings == [], suite
