"""Apart from NQ301's, the labels here are model-labelled, and stand in for a person's."""

import os
import pty
import select
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from surefoot.cli import labelling
from surefoot.errors import InputError
from surefoot.records import Record, Task
from surefoot.store import Store
from surefoot.store.labels import Labels
from surefoot.studies.align.notices import judge_checks
from surefoot.studies.align.queue import LabelRequest, Queue
from surefoot.studies.align.runs import JudgedRun
from surefoot.studies.align.tables import align_table, read_labels
from tests.parts import public_data
from tests.provider import Say

UNCHECKED = "not checked against people"


def test_nq301_gives_the_known_values(project):
    path = public_data("labels/nq301.csv")
    found = project.cli("align", path, "--map", "human=human", "--map", "judge=gpt4", "--json").json
    values = [round(found[key]["value"], 4) for key in ("kappa", "coverage", "false_failure_rate", "alignment")]
    assert values == [0.6951, 0.8674, 0.1679, 0.8494]
    assert found["corrected_rate"]["value"] is None  # nobody said that the rows were drawn at random
    assert len(found["disagreements"]) == 226


def test_bad_tables_get_plain_messages(project):
    def read(text, *mapping):
        return align_table(project.write("t.csv", text), mapping, random=False, by_model=True)

    for text, message in {
        "human,judge\nmaybe,yes\n": 'line 2: "maybe" under "human" is not a verdict',
        "human,judge\nyes,0.7\n": "is not a verdict",
        "human,model\nyes,yes\n": "--map judge=COLUMN",
        "id,human,judge\na,yes,yes\na,no,yes\n": "line 3: .* conflicts",
        "human,judge\nyes,\n": "no row has both",
    }.items():
        with pytest.raises(InputError, match=message):
            read(text)
    found = read("human,judge\nyes,yes\nyes,no\nno,I cannot tell\n")
    assert (found.kappa.value, found.coverage.value, found.false_failure_rate.value) == (None, None, 0.5)
    assert all(words in " ".join(found.warnings) for words in ("one class only", "Unscored", "model-labelled"))
    found = read("a,b,judge\n1,1,1\n0,0,1\n1,0,1\n0,0,0\n", ("human", "a"), ("human", "b"))
    assert (found.pairs, found.conflicts, found.labellers[0].kappa.value) == (3, ["line 4"], 0.5)
    assert "Too few labels" in " ".join(found.warnings)


def test_a_judged_run_says_so_until_it_is_labelled(project, provider):
    def judge(asked):
        case = int(asked.messages[-1]["content"].partition("case ")[2].split()[0])
        if "KEPT" in asked.messages[0]["content"]:
            return Say("VERDICT: KEPT")
        return Say("Who knows?" if case == 80 else f"My reason.\nVERDICT: {'FAIL' if case % 10 < 4 else 'PASS'}")

    provider.script = judge
    rules = [{"judge": "Be polite", "name": "polite"}]
    agent = "def answer(input):\n    return 'ok'\n"
    project.suite(agent, tasks=81, provider=provider, judge="acme/big", graders=["judge"], rules=rules)
    profile = project.run(code=4)
    assert profile["trials"] == {"total": 81, "passed": 48, "failed": 32, "unscored": 1}
    assert [UNCHECKED in check["notice"] for check in profile["judges"]] == [True, True]
    assert profile["warnings"][1].startswith('Safety rests on rule "polite"')
    project.run(code=4)
    assert UNCHECKED in project.cli("compare", profile["run"], "latest", "--json").out
    assert UNCHECKED in " ".join(project.cli("report", profile["run"], "latest").out.split())
    assert UNCHECKED in project.cli("gate", "--run", "latest", "--require", "accuracy=0.1", "--json").out
    project.write("bad.csv", "task,human\nt1,pass\nt99,fail\n")
    assert "line 3" in project.refused("align", "--labels", "bad.csv")

    with Store(project.folder / ".surefoot") as store:
        run = store.find()
        assert Labels(store).history(run) == []
        _type_and_kill(project, store, run)
        subject = JudgedRun(store, run, "")
        assert len(Queue(subject, "typist", 100, by_model=True).waiting) == 78
        assert UNCHECKED in judge_checks(store, run)[0].notice  # a model's labels are no check

        rows = "".join(f"t{case},{case % 10 >= 5}\n" for case in range(40))
        table = project.write("labels.csv", f"task,human\n{rows}")
        subject.labels.add(*read_labels(subject, table, [], "model-labelled", random=False, by_model=False)[0])
        check = judge_checks(store, run)[0]
        assert (check.agreement.coverage.value, check.corrected_rate.value) == (0.8, None)

        found = project.cli("align", "--labels", table, "--random", "--user", "model-labelled", "--json").json
        assert (found["judged_rate"]["value"], found["corrected_rate"]["value"]) == pytest.approx((0.6, 0.5))
        shown = project.cli("report", "--html", "r.html", "--markdown", "r.md").out
        for text in (" ".join(shown.split()), *((project.folder / name).read_text() for name in ("r.html", "r.md"))):
            assert "Corrected by PPI" in text
            assert UNCHECKED in text  # the rule

        keys = {key.task: key for key in subject.trial_keys()}
        subject.labels.add(subject.label(keys["t4"], True, "model-labelled", "chosen"))
        assert subject.alignment().corrected_rate.value == pytest.approx(0.5)

        def change(task, **fields):
            store.save_trial(run, replace(store.record(run, keys[task]), **fields), store.tasks(run)[task])
            return JudgedRun(store, run, "").alignment()

        assert change("t5", output="another").pairs == 39
        assert "labels alone" in change("t14", outcome="failed").corrected_rate.note
        assert "changed by 1.2% since labelling" in " ".join(change("t80", outcome="passed").warnings)


def test_a_key_that_comes_as_a_trial_is_shown_labels_nothing(monkeypatch):
    ours, theirs = pty.openpty()
    late, wait = [b"p"], select.select

    def waiting(files, *_):
        return wait(files, [], [], 30 if late and os.write(ours, late.pop()) else 0)

    monkeypatch.setattr(labelling, "select", SimpleNamespace(select=waiting))
    monkeypatch.setattr(labelling, "say", lambda text: "[q]uit" in text and os.write(ours, b"f"))
    with os.fdopen(theirs) as terminal:
        monkeypatch.setattr(sys, "stdin", terminal)
        assert labelling.ask(LabelRequest(Task("t"), Record(task="t"), "Good?", 1, 1)) is False and not late
    os.close(ours)


def _type_and_kill(project, store, run):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-P", "-m", "surefoot", "align", "--user", "typist", "--by-model"]
    with subprocess.Popen(command, cwd=project.folder, env=project.env, stdin=theirs, stderr=subprocess.PIPE) as child:
        try:
            shown = b""
            for key in (b"p", b"p", b"u", b"f", b""):
                while b"[q]uit" not in (line := child.stderr.readline()):
                    assert line, shown
                    shown += line
                os.write(ours, key)
        finally:
            child.send_signal(signal.SIGKILL)
    os.close(ours)
    os.close(theirs)
    assert b"Output: ok" in shown
    assert b"My reason" not in shown
    assert [label.passed for label in Labels(store).history(run)] == [True, True, None, False]


def test_outputs_that_labellers_tie_on_are_counted_and_widen_the_agreement(project):
    rows = [f"o{n},{who},{n % 2},{n % 2}" for n in range(30) for who in ("a", "b")]
    tied = [f"t{n},{who},{int(who == 'a')},{n % 2}" for n in range(15) for who in ("a", "b")]

    def aligned(rows, *flags):
        project.write("table.csv", "\n".join(["id,labeller,human,judge", *rows]))
        return project.cli("align", "table.csv", *flags)

    clear, found = aligned(rows, "--json").json, aligned(rows + tied, "--json").json
    assert (found["ties"], found["kappa"]["value"]) == (15, 1)
    assert found["kappa"]["low"] < 1 / 3 < 0.7 < clear["kappa"]["low"]  # it is 1/3 if every tie goes against the judge
    assert found["coverage"]["low"] < 15 / 22 and found["false_failure_rate"]["high"] > 8 / 23
    assert "agree on 30 of 45 outputs (15 undecided" in aligned(rows + tied).out
