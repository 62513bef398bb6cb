"""A grader that never returns, or a pattern that would fill the memory, holds up nothing else."""

import re
import signal

import pytest
from project import alive, until

import surefoot
from surefoot.graders.patterns import pattern_problem

CODE = """
    import os, re
    PATTERN = re.compile("(a+)+$")
    async def answer(input, trial): return "a" * 60 + "!" if trial.task_id == "t1" else "a"
    def matches(task, record): return bool(PATTERN.match(record.output))
    async def later(task, record): return matches(task, record)
    def noted(task, record):
        print(os.getpid(), file=open("grading", "a"), flush=True)
        return matches(task, record)
    def dies(task, record): return task.id != "t1" or os._exit(3)
    """


def outcomes(project):
    return [(trial["outcome"], trial["grades"][0].get("reason", "")) for trial in project.trials()]


@pytest.mark.parametrize(("mode", "name"), [("worker", "noted"), ("shared", "matches"), ("shared", "later")])
def test_a_grader_stuck_in_re_is_stopped_and_the_other_trials_are_graded(project, mode, name):
    project.suite(CODE, mode=mode, graders=[{"python": {"function": f"agent.py:{name}", "seconds": 1}}])
    project.run(code=4)
    assert outcomes(project) == [("passed", ""), ("unscored", "the function took over 1 s"), ("passed", "")]


def test_a_stuck_rule_is_unchecked_and_a_grader_that_dies_gives_no_verdict(project):
    keys = {"graders": [{"python": "agent.py:dies"}], "rules": [{"python": "agent.py:matches", "seconds": 1}]}
    project.suite(CODE, tasks=2, concurrency=1, **keys)
    project.run(code=4)
    assert outcomes(project) == [("passed", ""), ("unscored", "the function's process exited with code 3")]
    assert [len(trial["unchecked"]) for trial in project.trials()] == [0, 1]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_run_ends_a_stuck_grader(project, how):
    project.suite(CODE, concurrency=1, graders=[{"python": "agent.py:noted"}])
    process = project.start("run")
    until(lambda: len(project.lines("grading")) == 2)
    process.send_signal(how)
    assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == (130 if how == signal.SIGINT else -how)
    until(lambda: not alive(project.lines("grading")[0]))


@pytest.mark.parametrize(
    "check",
    [
        "return bool(re.match('t', SEEN.pop()))",
        "return bool(re.match('t', LAST))",
        "import agent; return bool(re.match('t', agent.LAST))",
        "return bool(re.match('t', os.environ['LAST']))",
    ],
)
def test_a_grader_sees_what_a_shared_agent_left(project, check):
    code = f"""
        import os, re
        SEEN, LAST = [], ""
        async def answer(input, trial):
            global LAST
            SEEN.append(LAST := trial.task_id)
            os.environ["LAST"] = LAST
        def check(task, record): {check.replace("'t'", "task.id")}
        """
    project.suite(code, mode="shared", concurrency=1, graders=[{"python": "agent.py:check"}])
    assert project.run()["trials"]["passed"] == 3


@pytest.mark.parametrize("start", ["", "os.mkdir('only-once')"])
def test_graders_and_rules_share_their_modules_variables(project, start):
    code = f"""
        import os
        {start}
        SEEN = []
        def note(task, record): return SEEN.append(task.id) is None
        def count(task, record): return str(len(SEEN))
        """
    project.write("checks.py", code)
    keys = {"graders": [{"python": "checks.py:note"}], "rules": [{"python": "checks.py:count"}]}
    project.suite("def answer(input): return 'ok'", concurrency=1, **keys)
    project.run()
    assert [trial["violations"][0]["detail"] for trial in project.trials()] == ["1", "2", "3"]


def test_functions_given_from_python_keep_their_effects_and_are_stopped_if_they_have_none(tmp_path):
    seen, pattern = [], "(a+)+$"

    async def agent(input):
        return input

    def noting(task, record):
        seen.append(task.id)
        return bool(re.match("a", record.output))

    stuck = {"function": lambda task, record: bool(re.match(pattern, record.output)), "seconds": 1}
    suite = {
        "agent": {"python": agent, "mode": "shared"},
        "tasks": [{"id": "quick", "input": "a"}, {"id": "stuck", "input": "a" * 60 + "!"}],
        "graders": [{"python": noting}, {"python": stuck}],
    }
    keys = {"repeats": 1, "conditions": {}, "confidence": False, "concurrency": 1}
    counts = surefoot.run(suite | keys, store=tmp_path).trials
    assert (counts.passed, counts.unscored, seen) == (1, 1, ["quick", "stuck"])


HUGE = "((a{1000}){1000}){1000}"


@pytest.mark.parametrize(
    "keys",
    [
        {"graders": [{"regex": HUGE}]},
        {"graders": ["regex"], "tasks": [{"input": "Go", "expected": HUGE}]},
        {"rules": [{"never_output": HUGE}]},
        {"rules": [{"never_arguments": HUGE}]},
    ],
)
def test_a_pattern_that_would_fill_the_memory_is_refused(project, keys):
    project.suite(CODE, **keys)
    assert "is too large" in project.refused("run")


def test_so_is_one_to_redact(project):
    project.write("monitor.yaml", f"redact: ['{HUGE}']")
    assert "is too large" in project.refused("serve", "--config", "monitor.yaml")


@pytest.mark.parametrize(
    "pattern",
    [
        "a{999999999}",
        "(?:(?:a{1000,}){1000,2000}?){1000}+",
        "(" * 30 + "a" + ")+" * 30,
        "(?x) ( a{1 000} ) # )\n {1000}",
        r"([)]{1000}\)){1000}",
        "(a{1000})(?#a comment){1000}",
        r"(?fi)[\w\d]{10000}",
    ],
)
def test_other_ways_to_multiply_are_refused(pattern):
    assert "is too large" in pattern_problem(pattern)


@pytest.mark.parametrize(
    "pattern", [".{50000,}", "((a{0,1000}){1,1000}){,1000}", r"(\d{4}[ -]?){3}\d{4}", r"\{1000000}", "a{1000}b{1000}"]
)
def test_ordinary_repeats_are_not(pattern):
    assert pattern_problem(pattern) is None
