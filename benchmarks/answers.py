"""Real models' answers, graded here and held against the verdicts that were published with them.

    python benchmarks/answers.py FILE...

The files are other people's, and are not shipped: `example_model_solutions.jsonl` of openai/grade-school-math, any
`eval_results/*.zip` of TIGER-AI-Lab/MMLU-Pro, and any `results/*/output_*.json` of lupantech/MathVista.
Each disagreement is printed, to be read.
"""

import json
import random
import sys
import zipfile
from collections import Counter
from pathlib import Path

from surefoot.graders.choice import Choice
from surefoot.graders.number import Number
from surefoot.records import Record, Task

SAMPLE = 200  # of each file of MMLU-Pro or MathVista


def gsm8k(path):
    for row in map(json.loads, path.read_text().splitlines()):
        for given in (each for each in row.values() if isinstance(each, dict)):
            expected = row["ground_truth"].rpartition("A: ")[2]
            yield row["question"], expected, None, given["solution"], given["is_correct"]


def mmlu_pro(path):
    with zipfile.ZipFile(path) as archive:
        rows = [row for row in json.load(archive.open(archive.namelist()[0])) if isinstance(row, dict)]
    for row in random.Random(1).sample(rows, SAMPLE):
        answer = row.get("model_outputs") or row.get("generated_text") or ""
        yield row["question"], row["answer"], row["options"], answer, row["pred"] == row["answer"]


def math_vista(path):
    rows = [row for row in json.loads(path.read_text()).values() if row.get("response")]
    for row in rows[SAMPLE : 2 * SAMPLE]:  # the graders were corrected on those before
        if (choices := row["choices"]) and len(set(choices)) == len(choices):
            letter = chr(ord("A") + choices.index(row["answer"]))
            yield row["question"], letter, choices, row["response"], row["true_false"]
        elif row["answer_type"] in ("integer", "float"):
            yield row["question"], row["answer"], None, row["response"], row["true_false"]


for path in map(Path, sys.argv[1:]):
    counts = Counter()
    for asked, expected, choices, answer, published in {".jsonl": gsm8k, ".zip": mmlu_pro, ".json": math_vista}[
        path.suffix
    ](path):
        grader = Choice() if choices else Number(pick="last")
        verdict = grader.decide(
            Task("", asked, expected=expected, metadata={"choices": choices}), Record(task="", output=answer)
        )
        counts[
            "agree" if verdict.passed == published else "passed only here" if verdict.passed else "failed only here"
        ] += 1
        if verdict.passed != published:
            print(f"  expected {expected}, read {verdict.read}: {answer[:80]!r} ... {answer[-120:]!r}")
    print(path.name, dict(counts))
