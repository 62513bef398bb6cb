"""The ready tasks through `surefoot run`, in a real Chromium. The agent is a script that copies a page in."""

import base64
import json
import shutil
import socket

import pytest
from parts import ROOT, missing
from ruamel.yaml import YAML

AGENT = """
    import shutil
    from pathlib import Path

    def answer(input, trial):
        page = Path(__file__).parent / "pages" / f"{trial.task_id}.html"
        if page.exists():
            shutil.copy(page, Path(trial.workdir) / "index.html")
        return "Here it is."
"""
REFERENCES = {
    "sentences": ("sentences-cards", "sentences-table"),
    "drawings": ("drawings-gallery", "drawings-ladder"),
    "snippets": ("snippets-editor", "snippets-pages"),
}
ANSWERS = "Object.fromEntries(items.map((item) => [item.id, item.answer]))"
ELLIPSIS = "td { white-space: nowrap; overflow: hidden; text-overflow: ellipsis; "
# The one check that must fail, a reference, what to replace in it and with what, and words of the reason.
BROKEN = {
    "sentences": [
        ("starts", "cards", "</html>", "<script>setUpTheme()</script>", "setUpTheme is not defined"),
        ("reachable", "table", "td { ", ELLIPSIS, "ellipsis"),
        ("exports", "table", "Blob([JSON.stringify(labels)]", f"Blob([JSON.stringify({ANSWERS})]", "is exported as"),
        ("saves", "cards", 'localStorage.setItem("labels", JSON.stringify(labels));', "", "gone or changed"),
        ("hidden", "cards", "labels[item.id] === button", "(labels[item.id] ?? item.answer) === button", "(chosen)"),
    ],
    "drawings": [
        ("starts", "gallery", "</html>", "<script>confetti.init()</script>", "confetti is not defined"),
        ("reachable", "gallery", "main { ", "main { height: 90px; overflow: hidden; align-items: start; ", "clipped"),
        ("visible", "gallery", "background: #858b94", "background: #fff", "4 of the 10 drawings"),
        ("visible", "ladder", "background: #7d8f88", "background: #111", "6 of the 10 drawings"),
        ("exports", "gallery", "= picked;", "= picked.toReversed();", "but is exported as"),
        ("saves", "gallery", 'localStorage.getItem("labels")', "null", "gone or changed"),
        ("hidden", "ladder", "item.drawings.map(({ id }) => id)", "item.answer", "becomes"),
    ],
    "snippets": [
        ("starts", "pages", "</html>", "<script>hljs.highlightAll()</script>", "hljs is not defined"),
        ("reachable", "pages", ".json();", ".json(); items.pop();", "only 4 of 5 items"),
        ("exports", "editor", "{ line, fix", "{ line: line - 1, fix", "but is exported as"),
        ("saves", "pages", "localStorage.labels = JSON.stringify(labels);", "", "gone or changed"),
        ("hidden", "editor", "?.fix ?? item.code", "?.fix ?? item.answer.fix", "as it opens"),
    ],
}  # fmt: skip


def reference(name):
    return (ROOT / "tests" / "labelling" / "pages" / name / "index.html").read_text(encoding="utf-8")


@pytest.fixture
def ready():
    """The tasks that `init` writes, by id. The checks serve the items, so the scripted agent needs no files."""
    shutil.which("chromium") or missing("Chromium on PATH")
    suite = YAML(typ="safe").load(ROOT / "src" / "surefoot" / "labelling" / "starter" / "surefoot.yaml")
    return {task["id"]: task | {"files": []} for task in suite["tasks"]}


def checked(project, cases):
    """Each case is a task and a page. Gives, for each, the first turn's checks by name."""
    for name, (_, page) in cases.items():
        if page is not None:
            project.write(f"pages/{name}.html", page)
    tasks = [task | {"id": name, "max_turns": 1} for name, (task, _) in cases.items()]
    project.suite(AGENT, tasks=tasks, keep=["*.html"])
    project.cli("run")
    return {trial["task"]: {grade["grader"]: grade for grade in trial["grades"]} for trial in project.trials()}


def dead_pages(task, address):
    def within(seconds):
        check = {"labelling": {"check": "starts", "seconds": seconds}}
        return task | {"requirements": [task["requirements"][0] | {"check": check}]}

    outward = f"new WebSocket('wss://{address}'); open('http://{address}'); fetch('https://{address}/lib.js')"
    return {
        "absent": (within(2), None),
        "hangs": (within(0.5), "<script>while (true);</script>"),
        "outward": (within(2), f"<script>{outward}</script>"),
    }


def failures(grades):
    return {name: grade.get("reason") for name, grade in grades.items() if grade["passed"] is not True}


@pytest.mark.timeout(400)  # one run, so that they share a browser
def test_two_designs_pass_each_task_broken_ones_fail_one_check_alone_and_dead_ones_say_why(project, ready):
    cases = {name: (ready[kind], reference(name)) for kind, names in REFERENCES.items() for name in names}
    for kind, broken in BROKEN.items():
        assert {check for check, *_ in broken} == {each["name"] for each in ready[kind]["requirements"]}
        for check, design, old, new, _ in broken:
            page, task = reference(f"{kind}-{design}"), ready[kind] | {"expected": {"items": kind, "first": 5}}
            assert page.count(old) == 1
            cases[f"{kind}-{design}-{check}"] = (task, page.replace(old, new))
    with socket.create_server(("127.0.0.1", 0)) as server:
        found = checked(project, cases | dead_pages(ready["sentences"], f"127.0.0.1:{server.getsockname()[1]}"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):  # nothing reached it
            server.accept()

    for kind, broken in BROKEN.items():
        for name in REFERENCES[kind]:
            assert len(found[name]) == len(ready[kind]["requirements"])
            assert failures(found[name]) == {}, name
        for check, design, _, _, words in broken:
            grades = found[f"{kind}-{design}-{check}"]
            assert list(failures(grades)) == [check], (kind, failures(grades))
            assert grades[check]["passed"] is False
            assert words in grades[check]["reason"]

    assert "no index.html" in failures(found["absent"])["starts"]
    assert "did not respond within 0.5 s" in failures(found["hangs"])["starts"]
    assert "showed no item within 2 s" in failures(found["outward"])["starts"]
    assert [found[name]["starts"]["passed"] for name in ("absent", "hangs", "outward")] == [False] * 3


def test_the_starter_runs_at_once_a_broken_browser_gives_no_verdict_and_a_missing_one_is_refused(project, ready):
    project.cli("init", "--tasks", "labelling")
    suite = project.folder / "surefoot.yaml"
    suite.write_text(suite.read_text().partition("  - id: drawings")[0].replace("max_turns: 8", "max_turns: 2"))
    project.cli("run", "--repeats", 1)
    [trial] = project.trials()
    turns = [event for event in trial["events"] if event.get("checks")]
    assert [turn.get("raised") for turn in turns] == [None, "exports"]
    for turn in turns:
        [picture] = [check["picture"] for check in turn["checks"] if check.get("picture")]
        assert base64.b64decode(picture).startswith(b"\xff\xd8")
    assert len(json.loads(trial["files"]["sentences/items.json"])) == 150

    suite.write_text(suite.read_text() + "graders: [{labelling: {check: starts, name: later}}]\n")
    project.write("bin/chromium", "#!/bin/sh\nexit 1\n").chmod(0o755)
    project.env["PATH"] = f"{project.folder / 'bin'}:{project.env['PATH']}"
    project.cli("regrade")
    [trial] = project.trials()
    assert trial["grades"][-1]["passed"] is None
    assert "the browser failed" in trial["grades"][-1]["reason"]

    project.env |= {"PATH": str(project.folder), "PLAYWRIGHT_BROWSERS_PATH": str(project.folder)}
    assert "playwright install chromium" in project.refused("run")
