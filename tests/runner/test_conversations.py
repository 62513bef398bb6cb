"""Conversations as trials, with scripted agents whose course is planted."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from parts import missing
from project import events

# Each agent adds to its work, the file work.txt, by the plan that the opening request names.
PLANS = """
    PLANS = {"one": ["a b"], "three": ["", "a", "a b"], "endless": ["a"] * 9, "breaks": ["a", "b", "a b"]}

    def work(turn, history, message):
        assert len(history) == 2 * (turn - 1)
        assert [said["role"] for said in history] == ["user", "assistant"] * (turn - 1)
        return PLANS[history[0]["content"] if history else message][turn - 1]
"""
PYTHON = """
    from plans import work

    {prefix}def answer(message, trial):
        made = work(trial.turn, trial.history, message)
        trial.state.append(trial.turn)
        with (trial.workdir / "turns.txt").open("a") as file:
            file.write(str(trial.turn))
        (trial.workdir / "work.txt").write_text(made)
        assert sorted(path.name for path in trial.workdir.iterdir()) == ["turns.txt", "work.txt"]
        return f"Done: {{made}}"
"""
COMMAND = """
    import json, os, sys
    from pathlib import Path
    from plans import work

    turn = int(os.environ["SUREFOOT_TURN"])
    assert sys.argv[1:] == (["--again"] if turn > 1 else [])
    made = work(turn, json.loads(Path(os.environ["SUREFOOT_HISTORY"]).read_text()), sys.stdin.read())
    with open("turns.txt", "a") as file:
        file.write(str(turn))
    Path("work.txt").write_text(made)
    assert sorted(os.listdir()) == [".surefoot-history.json", "turns.txt", "work.txt"]
    if os.environ["HOME"] == "/tmp":  # confined
        assert sorted(os.listdir(Path(__file__).parent)) == ["agent.py", "plans.py"]
    print(f"Done: {made}")
"""
STATE = """
    def fresh(task, trial):
        assert not task.requirements
        with open(__file__ + ".entered", "a") as file:
            print(task.id, file=file)
        yield []
"""
HAS_A = {"name": "has a", "check": {"contains": "a"}, "follow_up": "Add a.", "stated": True}
HAS_B = {"name": "has b", "check": "contains", "expected": "b", "follow_up": "Add b."}
COURSES = {  # each turn's message and which requirements then hold; and how it closes
    "one": ([("one", "ab")], "accepted"),
    "three": ([("three", ""), ("Add a.", "a"), ("Add b.", "ab")], "accepted"),
    "endless": ([("endless", "a"), ("Add b.", "a"), ("Add b.", "a"), ("Add b.", "a")], "max_turns"),
    "breaks": ([("breaks", "a"), ("Add b.", "b"), ("Add a.", "ab")], "accepted"),
}


def planted(requirements):
    return [{"id": plan, "input": plan, "max_turns": 4, "requirements": requirements} for plan in COURSES]


def assert_planted(trials):
    assert len(trials) == len(COURSES)
    for trial in trials:
        (course, close), turns = COURSES[trial["task"]], events(trial, "user_turn")
        assert trial["error"] is None, trial["log"]
        held = ["".join(check["grader"][-1] for check in turn["checks"] if check["passed"]) for turn in turns]
        assert list(zip((turn["text"] for turn in turns), held, strict=True)) == course
        assert [turn.get("raised") for turn in turns] == [None, *(f"has {text[-2]}" for text, _ in course[1:])]
        assert trial["conversation"] == {"user": "script", "close": close, "max_turns": 4}
        assert trial["outcome"] == ("passed" if close == "accepted" else "failed")
        assert trial["grades"] == turns[-1]["checks"]
        assert trial["output"] == turns[-1]["reply"]
        assert trial["seconds"] == pytest.approx(sum(turn["seconds"] for turn in turns))
        assert [turn["at"] for turn in turns] == sorted({turn["at"] for turn in turns})


@pytest.mark.parametrize("kind", ["worker", "shared", "command", "sandboxed"])
def test_each_kind_of_agent_takes_the_planted_turns_in_one_folder_and_one_state(project, kind):
    if kind == "sandboxed" and not shutil.which("bwrap"):
        missing("bubblewrap")
    project.write("plans.py", PLANS)
    project.write("world.py", STATE)
    project.write("checks/b.py", "open('trace', 'w'); raise SystemExit('b' not in open('work.txt').read())")
    project.write("hidden.py", "def has_a(task, record): return 'a' in record.files['work.txt']")
    command = {"run": ["python", "-S", "checks/b.py"], "files": ["checks"], "sandbox": kind == "sandboxed"}
    requirements = [HAS_A | {"check": {"python": "hidden.py:has_a"}}, HAS_B | {"check": {"command": command}}]
    if kind in ("worker", "shared"):
        code, agent = PYTHON.format(prefix="async " * (kind == "shared")), {"python": "agent.py:answer", "mode": kind}
    else:
        code, words = COMMAND, ["python", "-S", "agent.py"]
        agent = {"command": words, "continue": [*words, "--again"], "sandbox": kind == "sandboxed"}
    project.suite(code, tasks=planted(requirements), agent=agent, state="world.py:fresh", keep="*.txt")
    project.run()
    assert_planted(trials := project.trials())
    assert sorted(project.lines("world.py.entered")) == sorted(COURSES)
    for trial in trials:
        numbers = list(range(1, len(COURSES[trial["task"]][0]) + 1))
        assert trial["files"] == {"turns.txt": "".join(map(str, numbers)), "work.txt": trial["output"][6:]}
        assert trial["state"] == (numbers if "python" in agent else [])


def test_an_http_agent_gets_the_turn_and_the_history_under_one_header(project):
    plans, seen = {}, []
    exec(project.write("plans.py", PLANS).read_text(), plans)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.append((self.headers["Surefoot-Trial"], sorted(body)))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"Done: {plans['work'](body['turn'], body['history'], body['input'])}".encode())

        def log_message(self, *arguments): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        project.suite(tasks=planted([HAS_A, HAS_B]), agent={"http": f"http://127.0.0.1:{server.server_port}/"})
        project.run()
        server.shutdown()
    assert_planted(project.trials())
    assert (len(seen), len({token for token, _ in seen})) == (11, 4)
    assert all(keys == ["history", "input", "params", "turn"] for _, keys in seen)
