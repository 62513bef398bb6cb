"""One cause for each kind of error, in the profile and in `explain`."""

import json
from random import Random

import pytest
from provider import FORMATS, Say

from surefoot.metrics.causes import causes, error_kind, pattern_of
from surefoot.records import Grade, Record, Summary, Task
from surefoot.records.summary import summarise
from surefoot.report import wording

RAISING = """
import surefoot

def answer(input):
    n = int(input.split()[-1])
    if n < 6:
        raise surefoot.ToolError("503", 503)
    if n < 11:
        raise surefoot.ToolError("429", 429)
    if n < 15:
        raise KeyError(f"order-{n}")
    if n < 17:
        raise ValueError(f"row {n} has no total")
    return "ok"
"""


def said(done):
    return " ".join(done.out.split())


def test_each_kind_of_error_has_its_own_count(project):
    project.suite(RAISING, tasks=20)
    expected = [
        (6, "ToolError: 503"),
        (5, "ToolError: 429"),
        (4, "KeyError: 'order-11'"),
        (2, "ValueError: row 15 has no total"),
    ]
    assert "6 trials failed (crashed): ToolError: 503" in said(project.cli("run"))
    for command in ("report", "explain"):
        found = project.cli(command, "--json").json["causes"]
        assert [(cause["trials"], cause["example"]) for cause in found] == expected
    assert found[2]["examples"][0]["task"] == "t11"
    assert "17 of 20 trials failed; 17 crashed." in said(project.cli("explain"))


def test_rare_errors_share_a_line_that_says_so(project):
    project.suite("def answer(input): raise ValueError('no ' + 'abcdefghijkl'[int(input.split()[-1]) % 12])", tasks=20)
    found = project.run()["causes"]
    assert [(cause["trials"], cause["kinds"]) for cause in found] == [(2, 1)] * 8 + [(4, 4)]
    assert "4 trials failed (crashed; 4 rarer errors, one shown): ValueError: no i" in said(
        project.cli("report", "--full")
    )


SDK = "BadRequestError: Error code: 400 - {{'error': {{'message': '{}', 'type': 'invalid_request_error'}}}}"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("ToolError: 503", "ToolError: 503 [after an injected server_error fault]", True),
        ("KeyError: 404", "KeyError: 17", True),
        ("LookupError: order 503 not found", "LookupError: order 429 not found", True),
        ("no order R-101 in 1 shop", "no order 9f1c2e7a-77aa-4b2e-9c1d-0e5f in 12 shops", True),
        ("can't open '/tmp/abc/x.txt'", "can't open \"it's here\"", True),
        ("no route to https://a.test/x?y=z", "no route to /srv/b", True),
        ("took 0.503 s", "took 429.5 s", True),
        (SDK.format("12 tokens is too long"), SDK.format("9000 tokens is too long"), True),
        (SDK.format("too long"), SDK.format("unknown parameter"), False),
        ("ToolError: 503", "ToolError: 429", False),
        ("503", "429", False),
        ("Server error '503 Busy' for url 'x'", "Server error '502 Busy' for url 'x'", False),
        ('failed: {"status": 500}', 'failed: {"status": 504}', False),
        ("acme answered 401: no", "acme answered 403: no", False),
        ("HTTP/1.1 500", "HTTP/1.1 502", False),
        ("upstream 503 error", "upstream 429 error", False),
        ("S3Error: denied", "EC2Error: denied", False),
        ("KeyError: 'a'", "ValueError: 'a'", False),
        ("can't read 'a', won't retry", "can't write 'a', won't retry", False),
        ("订单12不存在", "订单12已取消", False),
    ],
)
def test_which_errors_are_of_one_kind(one, other, same):
    assert (error_kind(one) == error_kind(other)) == same


def test_an_error_is_of_one_kind_wherever_its_summary_ends():
    long = "ValueError: order {} was refused" + " for one reason or another" * 12
    assert len({error_kind(long.format("7" * digits)[:200]) for digits in range(1, 40)}) == 1
    faulted = "ValueError: no order {} [after an injected timeout fault]"
    assert len({error_kind(faulted.format("7" * digits)[:200]) for digits in range(1, 177)}) == 1


def test_an_answer_does_not_change_the_pattern_of_the_reason_that_quotes_it():
    rng = Random(0)
    parts = ["word", "it's", "12.5", "a, b", "(x)", "'so'", "`code`", "é", "/", "{", "…"]
    answers = [" ".join(rng.choices(parts, k=rng.randint(0, 8))) for _ in range(300)]
    answers += ['He said "no" twice', json.dumps({"a": "b", "c": [1, None]})]
    assert {pattern_of(f'expected "ok", got "{answer}"') for answer in answers} == {("expected", "got")}


def test_causes_count_every_trial_once_in_any_order():
    rng = Random(0)
    errors = [f"{name}Error: id {n}" for name in "ABCDEFGHIJKL" for n in range(3)] + [None]
    ends = [("failed", "crashed"), ("failed", "limit"), ("unscored", "outage"), ("unscored", "answered")]
    trials = [
        Summary(f"t{n}", outcome, ending=ending, error=rng.choice(errors), cut=rng.random() < 0.2)
        for n, (outcome, ending) in enumerate(rng.choices(ends, k=500))
    ]
    found = causes(trials)
    assert len(found) <= 8 + 6
    for end in ends:
        counted = sum(cause.trials for cause in found if (cause.outcome, cause.ending) == end)
        assert counted == sum((trial.outcome, trial.ending) == end for trial in trials)
    assert causes(rng.sample(trials, 500)) == found


def test_a_fault_is_named_only_if_it_came_before_them_all():
    after = Summary("t", "failed", ending="crashed", error="Boom [after an injected timeout fault]")
    alone = Summary("t", "failed", ending="crashed", error="Boom")
    assert [(cause.trials, cause.example) for cause in causes([after, after, alone])] == [(3, "Boom")]
    assert [cause.example for cause in causes([after, after])] == [after.error]
    other = Summary("t", "failed", ending="crashed", error="Boom [after an injected cut fault]")
    assert [cause.example for cause in causes([after, other])] == ["Boom [after an injected fault]"]


PARSING = """
import json

def answer(input, trial):
    trial.model.chat(messages="cut, but not the last")
    text = trial.model.chat(messages=input).text
    return json.loads(text) if input == "cut json" else text
"""


@pytest.mark.parametrize("wire", FORMATS)
def test_a_failure_whose_last_reply_was_cut_is_named(project, provider, monkeypatch, wire):
    write, events = FORMATS[wire]

    def cut(say, asked, number):
        reply = write(say, asked, number)
        if asked.question.startswith("cut"):
            if wire == "chat":
                reply["choices"][0]["finish_reason"] = "length"
            elif wire == "messages":
                reply["stop_reason"] = "max_tokens"
            else:
                reply |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        return reply

    monkeypatch.setitem(FORMATS, wire, (cut, events))
    provider.script = lambda asked: Say("ok" if "right" in asked.question else "o")
    inputs = ["cut a", "cut b", "cut json", "cut but right", "whole and wrong"]
    tasks = [{"id": text, "input": text, "expected": "ok"} for text in inputs]
    providers = {"acme": {"base_url": provider.url, "key_env": "ACME_KEY", "format": wire}}
    project.suite(PARSING, provider=provider, tasks=tasks, providers=providers)
    profile = said(project.cli("run"))
    assert {asked.format for asked in provider.asked} == {wire}
    assert "2 trials failed (reply cut at max_tokens)" in profile
    assert "1 trial failed (crashed; reply cut at max_tokens): JSONDecodeError" in profile
    found = project.cli("explain", "--json").json
    assert [(cause["trials"], cause["cut"]) for cause in found["causes"]] == [(2, True), (1, True)]
    assert [(kind["failed"], kind["passed"]) for kind in found["kinds"] if kind["kind"] == "cut_reply"] == [(3, 1)]


def test_a_cut_reply_in_an_imported_log_is_named(project):
    def sample(n, stop):
        output = {"choices": [{"message": {"role": "assistant", "content": "o"}, "stop_reason": stop}]}
        events = [{"event": "model", "model": "acme/big", "input": [], "output": output}]
        return {"id": n, "epoch": 1, "input": "q", "scores": {"match": {"value": "I"}}, "events": events}

    samples = [sample(n, stop) for n, stop in enumerate(["max_tokens", "max_tokens", "stop", None])]
    header = {"version": 2, "status": "success", "eval": {"task": "sums", "task_id": "a", "model": "acme/big"}}
    project.write("log.json", json.dumps(header | {"samples": samples}))
    project.cli("import", "log.json")
    assert "2 trials failed (reply cut at max_tokens)" in said(project.cli("report"))
    assert "cut at max_tokens is unknown for 1 failure" in said(project.cli("explain"))


def test_a_trial_that_waits_for_its_judge_is_not_said_to_have_defeated_it():
    waiting = Record(task="t", output="Hello.")
    refused = Record(task="t", output="Hello.", grades=(Grade("judge", None, "it hedged."),))
    said = [wording.cause(*causes([summarise(record, Task("t"))])) for record in (waiting, refused)]
    assert said == ["1 trial unscored (not graded yet)", "1 trial unscored (could not be graded)"]
