"""What a failure's task is made of, and the file that it goes in."""

import json
import random

import pytest

from surefoot.errors import InputError
from surefoot.importers.transcripts import Transcript
from surefoot.monitor.review.duplicates import request_key
from surefoot.monitor.review.turns import heard_in, new_turns
from surefoot.monitor.watch.evaluation import evaluation_of
from surefoot.records import Message, Record
from surefoot.records.labels import Label
from surefoot.store import Store
from surefoot.store.redaction import redacted
from surefoot.web.task_file import Failure, add_failures, read_saved, set_expected


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Where is my order 123?", "where's  my order 123"),
        ("Cancel the order AB-12.", "Hi there, could you please cancel order AB-12? Thanks!"),
        ("I don\u2019t want it", "I do not want it."),
        ("Refund it, please.", "Refund it"),
    ],
)
def test_requests_that_differ_only_in_their_typing_are_merged(one, other):
    assert request_key([one]) == request_key([other])


@pytest.mark.parametrize(
    "pair",
    [
        "order 123|order 124", "pay 1.5|pay 15", "pay 1,000|pay 1.000", "add -5|add 5", "pay $5|pay €5", "5%|5",
        "add .5|add 5", "what is 5!|what is 5", "rows 1, 2|rows 1 2", "fifty seats|fifteen seats",
        "code aB3x|code ab3x",
        "code ABC|code abc", "code Abcdef|code abcdef", "seat A|seat a", "seat a|seat",
        "refund it|don't refund it", "lock it|unlock it",
        "I can pay|I can't pay", "Don't stop|Don't, stop", "No refund|No, refund", "Thanks|No, thanks",
        "from Oslo to Rome|from Rome to Oslo", "to Austria|to Australia", "translate hello|translate thanks",
        "Hi|Thanks", "search 'the who'|search 'who'", 'find "a  b"|find "a b"', "if x:\n  y\nz|if x:\n  y\n  z",
        "退款|不退款", "a != b|a = b", "x ! y|x , y", "mail a@b.co|mail a@b.com",
    ],
)  # fmt: skip
def test_requests_that_may_mean_something_else_are_kept_apart(pair):
    one, other = pair.split("|")
    assert request_key([one]) != request_key([other])


def test_no_change_of_a_number_an_id_or_a_negation_is_ever_merged():
    rng = random.Random(0)
    words = ["please", "the", "Hi,", "thanks.", "can you", "refund", "order", "it's", '"', "'", "?", "\n ", "`"]
    telling = ["7", "71", "7.1", "-7", "7,1", "A7", "a7", "not", "never", "no", "won't", "seven", ""]
    for _ in range(3000):
        before, after = (" ".join(rng.choices(words, k=rng.randrange(5))) for _ in range(2))
        one, other = (request_key([f"{before} {word} {after}"]) for word in rng.sample(telling, 2))
        assert one != other


def traced(given, *requests):
    transcript = Transcript()
    roles = {"U": "user", "A": "assistant", "T": "tool", "S": "system"}
    for request in requests:
        messages = [Message(roles[each[0]], each[2:]) for each in request.split()]
        transcript.reply("big", Message("assistant", "ok"), request=messages)
    return heard_in(Record(task="t", input=given, output="ok", events=tuple(transcript.events)))


CHAT = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "x"}, {"role": "user", "content": "b"}]


@pytest.mark.parametrize(
    ("traces", "turns"),
    [
        ([traced("b", "S:s U:a A:x U:b")], "a b"),  # earlier turns that were not traced
        ([traced("a\n\nb", "U:a A:x U:b")], "a b"),
        ([traced(json.dumps({"messages": CHAT}))], "a b"),
        ([traced("a", "U:context+a", "U:context+a A:ok U:observation")], "a"),  # the agent's own prompts
        ([traced("a", "U:a"), traced("a", "U:a A:x T:result"), traced("a\n\nb", "U:a A:x T:result A:y U:b")], "a b"),
        ([traced("a"), traced("b"), traced("b\n\nc", "U:b A:x U:c")], "a b c"),  # a window of the history
        ([traced("a"), traced("b", "U:a A:x U:b"), traced("b", "U:a A:x U:b")], "a b"),  # an answer made again
        ([traced("yes"), traced(None), traced("yes")], "yes yes"),
    ],
)
def test_each_of_the_users_turns_is_kept_once(traces, turns):
    assert [turn.user for new in new_turns(traces) for turn in new] == turns.split()


def failure(text, expected=None):
    return Failure("trace", "shop", "why", [text], expected)


def test_the_lines_of_a_persons_own_file_stay_as_they_were(tmp_path):
    path, first = tmp_path / "tasks.jsonl", b'\xef\xbb\xbf{ "input": "one",  "expected": 1.50 }\r\n\r\n'
    path.write_bytes(first + b'{"input": "two", "expected": [1], "level": "hard"}')
    assert [placed.task for placed in add_failures(path, [failure("Two."), failure("three\u2028")])] == ["2", "3"]
    set_expected(path, "2", "[1]", "[1, 2]")
    set_expected(path, "3", "", "007")
    assert path.read_bytes().startswith(first) and path.read_bytes().count(b"\r\n") == 4
    assert [task.row["expected"] for task in read_saved(path)] == [1.5, [1, 2], "007"]
    assert read_saved(path)[1].row["level"] == "hard"


def test_tasks_that_expect_different_things_are_not_merged_and_a_refusal_changes_nothing(tmp_path):
    path = tmp_path / "tasks.jsonl"
    placed = add_failures(path, [failure("Go"), failure("go.", "yes"), failure("Go!", "no")])
    assert [each.is_new for each in placed] == [True, False, True]
    assert [task.row["expected"] for task in read_saved(path)] == ["yes", "no"]
    held = path.read_bytes()
    with pytest.raises(InputError, match='already has this question, as task "go"'):
        add_failures(path, [failure("New"), failure("Go", "maybe")])
    assert path.read_bytes() == held


def test_a_labels_note_is_redacted_and_what_it_is_found_by_is_not():
    label = Label(run="r", task="t", passed=True, labeller="ann", note="seen", created=1.0)
    kept = redacted(label, lambda value: "gone")
    assert (kept.run, kept.task, kept.labeller, kept.note) == ("r", "t", "ann", "gone")


def test_a_task_with_no_expected_value_is_unscored_and_no_gate_vouches_for_it(project):
    rows = [{"id": "known", "input": "a", "expected": "ok"}, {"id": "open", "input": "b", "expected": None}]
    rows.append({"id": "talk", "input": None, "turns": ["a", "b"], "expected": None})
    project.write("saved.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    project.suite("def answer(input): return 'ok' if input == 'a' else None", tasks="saved.jsonl", repeats=20)
    profile = project.run(code=4)
    assert profile["trials"] == {"total": 60, "passed": 20, "failed": 0, "unscored": 40}
    assert any("no expected value" in warning and "open" in warning for warning in profile["warnings"])
    assert 'no value for "expected"' in project.trials()[20]["grades"][0]["reason"]
    for terms in ({"accuracy": 0.7, "max_trials": 100}, {"must_pass": ["open"]}):
        project.suite(tasks="saved.jsonl", repeats=20, gate=terms)
        for which in (["--seed", 1], ["--run", profile["run"]]):
            assert project.cli("gate", *which, "--json", code=None).json["verdict"] == "undecided"


def test_traffic_is_not_compared_with_a_run_of_its_own_failures(project):
    add_failures(project.folder / "failed.jsonl", [Failure("a1", "support", "reopened", ["Refund it"], "refunded")])
    project.suite("def answer(input): return 'ok'")
    project.suite(tasks="failed.jsonl", file="failures.yaml")

    def compared(named=None):
        with Store(project.folder / ".surefoot") as store:
            return evaluation_of(store, "support", named)

    project.run("failures.yaml", "--name", "hard")
    assert "tasks made from failures" in compared()
    project.run("--name", "nightly")
    project.run("failures.yaml", "--name", "harder")
    assert (compared().name, compared().metrics["pass_rate"].value) == ("nightly", 1)
    assert compared("hard").metrics["pass_rate"].value == 0
