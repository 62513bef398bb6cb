import json
import math
import shutil
from pathlib import Path

import pytest

from surefoot.errors import InputError
from surefoot.graders import parse_grader
from surefoot.records import Record, Task
from surefoot.suite.load import load_suite
from tests.project import value

RAG = Path(__file__).parents[2] / "examples" / "rag"
HITS, GRADES = ["x", "a", "a", "b", "no"], {"a": 1, "b": 3, "c": 2, "no": -1}


@pytest.mark.parametrize(
    ("spec", "hits", "expected", "score", "passed"),
    [
        ({"recall": 1}, HITS, GRADES, 0, False),
        ({"recall": 3}, HITS, GRADES, 1 / 3, True),
        ({"recall": {"at_least": 1}}, HITS, GRADES, 2 / 3, False),
        ("ndcg", HITS, GRADES, (0.63093 + 3 * 0.43068) / (3 + 2 * 0.63093 + 0.5), True),
        ({"ndcg": 1}, ["a"], '["a", "b"]', 1, True),
        ("ndcg", [], "a", 0, False),
        ("mrr", json.dumps(HITS), GRADES, 0.5, True),
        ({"mrr": {"key": "doc"}}, [{"doc": 1}, None, {"doc": 7}], ["7"], 1 / 3, True),
        ("mrr", "a", ["a"], 0, False),
    ],
)
def test_scores_agree_with_hand_calculations(spec, hits, expected, score, passed):
    task = Task(id="t", input="q", expected=expected)
    verdict = parse_grader(spec, None).decide(task, Record(task="t", outcome="unscored", output=hits))
    assert (verdict.score, verdict.passed) == (pytest.approx(score, abs=1e-5), passed)


@pytest.mark.parametrize("expected", [[], {"a": 0}, {"a": "high"}, "a, b", "[a b]", [["a"]]])
def test_a_task_that_no_ranking_could_be_scored_on_is_refused(expected):
    assert '"expected"' in parse_grader("ndcg", None).check_task(Task(id="t", input="q", expected=expected))


def collection(project, judgments):
    shutil.copytree(RAG, project.folder, dirs_exist_ok=True)
    texts = {"corpus": ["wing wing", "wing and tail", "boats"], "queries": ["wing", "boat", "unjudged", "hopeless"]}
    for name, rows in texts.items():
        project.write(f"{name}.jsonl", "".join(f'{{"_id": "{n}", "text": "{text}"}}\n' for n, text in enumerate(rows)))
    project.write("qrels/test.tsv", "query-id\tcorpus-id\tscore\n" + judgments)


def test_the_rag_example_scores_a_collection_in_beir_layout(project):
    collection(project, "0\t1\t2\n1\t2\t1\n0\t0\t0\n3\t0\t0\n")
    assert value(project.run(), "score") == pytest.approx((1 / math.log2(3) + 0) / 2)
    assert value(project.run("--param", "stem=true"), "score") == pytest.approx((1 / math.log2(3) + 1) / 2)


@pytest.mark.parametrize(
    ("judgments", "said"),
    [("9\t1\t1\n", 'no query "9"'), ("0\t1\tnan\n", "not a number"), ("0\t1\t1\n0\t1\t2\n", "another score")],
)
def test_faulty_judgments_are_refused_with_their_place(project, judgments, said):
    collection(project, judgments)
    with pytest.raises(InputError, match=rf"test.tsv, \w+ \d: .*{said}"):
        load_suite(project.folder)


def test_a_full_score_says_so_if_another_check_failed_the_trial(project):
    tasks = [{"input": said, "expected": "ok"} for said in ("ok", "ok, go away", "no")]
    project.suite("def answer(input): return input", tasks=tasks, graders=["contains", {"regex": "^ok$"}])
    score = project.run()["metrics"]["score"]
    assert score["value"] == pytest.approx(2 / 3) and score["note"].startswith("1 trial failed with a full score")
    assert "1 trial failed with a full score" in " ".join(project.cli("report").out.split())
    project.suite(tasks=tasks[:2], graders=["contains", {"regex": "^ok$"}])
    assert "1.00" not in project.cli("run").out
