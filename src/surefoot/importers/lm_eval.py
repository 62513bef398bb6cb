"""The samples that lm-evaluation-harness writes with --log_samples: a line for each document and filter.

Run lm-evaluation-harness with `--log_samples`, and import its output folder. Task ids are `TASK/DOC_ID`. The results
file beside the `samples_*.jsonl` files gives the model and settings. A warning says so if the samples disagree with its
counts or means.

- The first of `acc`, `exact_match`, `acc_norm` and `pass@1` decides the outcome, or else another per-sample metric.
  `--scorer` picks one.
- Each filter makes a run, and `--where filter=NAME` keeps one. Runs are also split by model arguments, generation
  settings, chat template and number of examples.
- Metrics for which lower is better, such as perplexity, give no verdict. Nor do corpus metrics such as BLEU. Those
  samples are unscored.
- The output is the filtered answer, or the likeliest choice. The harness logs no tokens, time or cost.
- A group's accuracy weighs every document alike, which the harness's own figure may not.
"""

import hashlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from surefoot.errors import suggest
from surefoot.importers.base import ImportedTrial, ImportOptions, LogFacts, LogFile
from surefoot.importers.outcomes import ended
from surefoot.importers.settings import Setup, setup_of
from surefoot.importers.table_columns import label
from surefoot.importers.transcripts import Transcript, amount
from surefoot.records import Message, Record, Task, as_text

_STAMP = r"(\d{4}-\d\d-\d\dT[\d-]+(?:\.\d+)?)"
_SAMPLES = re.compile(rf"samples_(.+?)(?:_{_STAMP})?\.jsonl?(?:\.gz)?")
_RESULTS = re.compile(rf".*_{_STAMP}\.json(?:\.gz)?")
_OWN_KEYS = re.compile(r'"(filtered_resps|filter|doc_hash)"\s*:')
_FIELDS = ("doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics")
_PREFERRED = ("acc", "exact_match", "acc_norm", "pass@1", "prompt_level_strict_acc", "math_verify", "em")
_NO_VERDICT = re.compile(r".*perplexity|bits_per_byte|brier_score|ter|[cw]er|bypass|likelihood")
_QUESTIONS = ("question", "Question", "problem", "query", "prompt", "ctx", "goal", "sentence", "input", "text")


def detect(source: LogFile) -> bool:
    head = source.head
    if not head.startswith(("{", "[")):
        return False
    # The keys of a sample with a long document lie beyond the head.
    keys = (_OWN_KEYS.search(head) and '"target"' in head) or re.match(r'\{"doc_id": \d+, "doc": \{', head)
    return _is_results(source) or bool(re.search(r'"doc_id"\s*:', head) and keys)


def _is_results(source: LogFile) -> bool:
    keys = ('"group_subtasks"', '"n-shot"', '"doc_to_text"')
    return bool(re.match(r'\{\s*"results"\s*:\s*\{', source.head)) and any(key in source.head for key in keys)


def is_part(source: LogFile) -> bool:
    return _is_results(source) and any(source.path.parent.glob("samples_*"))


def context(source: LogFile) -> str:
    """Two runs of a greedy model write the very same samples."""
    path = source.path.resolve()
    return f"{path.parent.name}/{path.name}" if _SAMPLES.fullmatch(path.name) else ""


def read(source: LogFile, options: ImportOptions) -> Iterator[ImportedTrial | LogFacts]:
    if not _is_results(source):
        yield from _SampleFile(source, options).read()
        return
    paths = [path for path in sorted(source.path.parent.glob("samples_*")) if _results_beside(path) == source.path]
    if not paths:
        raise source.error("it holds only averages, and no samples lie beside it. Run lm_eval with --log_samples.")
    for path in paths:
        yield from _SampleFile(source.beside(path), options).read()


def _results_beside(samples: Path) -> Path | None:
    """The files of one run end in the same time."""
    if (named := _SAMPLES.fullmatch(samples.name)) is None:
        return None
    if named[2] is None:
        return path if (path := samples.with_name("results.json")).is_file() else None
    return next((path for path in sorted(samples.parent.glob(f"*_{named[2]}.json*")) if _is_named_so(path)), None)


def _is_named_so(path: Path) -> bool:
    return bool(_RESULTS.fullmatch(path.name)) and not path.name.startswith("samples_")


class _SampleFile:
    def __init__(self, source: LogFile, options: ImportOptions) -> None:
        self._source, self._options = source, options
        named, beside = _SAMPLES.fullmatch(source.path.name), _results_beside(source.path)
        self._task = named[1] if named else ""
        self._results: dict[str, Any] = next((p.value for p in source.beside(beside).pieces()), {}) if beside else {}
        self._config = (self._results.get("configs") or {}).get(self._task) or {}
        self._arguments = _model_arguments((self._results.get("config") or {}).get("model_args"))
        # Without a model in its arguments, the harness makes a name up for each run.
        kind = (self._results.get("config") or {}).get("model")
        self._model = self._results.get("model_name") if self._arguments or not kind else kind
        self._folder = source.path.resolve().parent.name if named and named[2] and not beside else None
        self._setups: dict[str, Setup] = {}
        self._scores: dict[tuple[str, str], list[float]] = defaultdict(list)  # by filter and metric
        self._metrics: dict[str, None] = {}
        self._seen: Counter[Any] = Counter()
        self._unscored = 0

    def read(self) -> Iterator[ImportedTrial | LogFacts]:
        source = self._source
        file = hashlib.sha256(bytes(source.path.resolve())).hexdigest()
        for number, piece in enumerate(source.pieces(*(["*"] if source.head.startswith("[") else []))):
            sample = piece.value
            name = self._filter(sample)
            if name not in self._setups:
                self._setups[name] = self._setup(name, sample)
            task, record = self._trial(sample, name, piece.line)
            yield ImportedTrial(self._model, task, record, f"{file} {number}", self._setups[name])
        for name, setup in self._setups.items():
            warnings, notes = tuple(self._warnings(name)), tuple(self._notes())
            yield LogFacts(self._model, model=self._model, warnings=warnings, notes=notes, setup=setup)

    def _filter(self, sample: dict[str, Any]) -> str:
        """Older releases do not name it, and list all the documents again for each."""
        if "filter" in sample:
            return str(sample["filter"])
        self._seen[sample["doc_id"]] += 1
        names, number = [each["name"] for each in self._config.get("filter_list") or ()], self._seen[sample["doc_id"]]
        return str(names[number - 1]) if number <= len(names) else "none" if number == 1 else f"number {number}"

    def _setup(self, name: str, sample: dict[str, Any]) -> Setup:
        results, asked = self._results, next(iter(_requests(sample)), [])
        shared = self._arguments | {
            "filter": name,
            "model": self._folder and self._folder.replace("__", "/"),  # the harness names the folder for it
            "backend": results.get("model_source"),
            "revision": (results.get("config") or {}).get("model_sha"),
            **{key: results.get(key) for key in ("system_instruction", "chat_template")},
        }
        local = {
            **(asked[1] if len(asked) > 1 and isinstance(asked[1], dict) else {}),
            **(self._config.get("generation_kwargs") or {}),
            "num_fewshot": self._config.get("num_fewshot", (results.get("n-shot") or {}).get(self._task)),
            "fewshot_as_multiturn": results.get("fewshot_as_multiturn"),
        }
        return setup_of(shared, self._task, local)

    def _trial(self, sample: dict[str, Any], name: str, line: int) -> tuple[Task, Record]:
        listed = sample.get("metrics") or [name for name in sample if name not in _FIELDS and "hash" not in name]
        sample = sample | {name: _score(sample.get(name)) for name in listed}
        metric = self._metric(sample, listed, line)
        score = sample[metric] if metric else None
        if score is None:
            self._unscored += 1
        elif score > 1 and self._options.threshold == 1:
            raise self._source.error(f"its {metric} is {score:g}. Say which score passes, with --threshold.", line)
        else:
            self._scores[name, str(metric)].append(score)
        requests, doc = _requests(sample), sample.get("doc") if isinstance(sample.get("doc"), dict) else {}
        prompt = requests[0][0] if requests else None
        output, expected = _answer(sample, requests, metric)
        transcript = Transcript()
        match sample.get("resps"):
            case [[str(reply), *_]] if prompt is not None:
                transcript.say("user", as_text(prompt))
                transcript.reply(self._model, Message("assistant", reply))
        # The prompt's worked examples change with the seed, so it is not the task's own input.
        question = next((doc[key] for key in _QUESTIONS if key in doc), None)  # type: ignore[index,operator]
        task_id = "/".join(filter(None, (self._task, label(sample["doc_id"]))))
        end = ended(score, None, self._options, grader=metric or "log")
        record = Record(task=task_id, input=prompt, output=output, events=tuple(transcript.events), **end._asdict())
        return Task(task_id, question, expected, {"eval": self._task} if self._task else {}), record

    def _metric(self, sample: dict[str, Any], listed: list[str], line: int) -> str | None:
        """Metrics of a whole corpus, such as BLEU, have a list in place of a score."""
        names = [name for name in listed if sample[name] is not None]
        names = [name for name in names if not self._gives_no_verdict(name)]
        self._metrics |= dict.fromkeys(names)
        if (wanted := self._options.scorer) is None:
            known = [name for name in _PREFERRED if name in listed]  # one that is null gives way to no other
            return next((name if name in names else None for name in known or names), None)
        if wanted not in listed or self._gives_no_verdict(wanted):
            remedy = suggest(wanted, names) if names else "Leave out --scorer."
            raise self._source.error(f'no metric called "{wanted}" says whether a sample passed. {remedy}', line)
        return wanted if wanted in names else None

    def _gives_no_verdict(self, metric: str) -> bool:
        """Where lower is better, a score of 1 is the worst, and no pass."""
        better = (self._results.get("higher_is_better") or {}).get(self._task) or {}
        return bool(_NO_VERDICT.fullmatch(metric)) or better.get(metric) is False

    def _warnings(self, name: str) -> Iterator[str]:
        file, results = self._source.path.name, self._results
        if self._unscored:
            yield (
                f"{self._unscored:,} of the samples in {file} have no score of their own, as with perplexity, BLEU or "
                "--predict_only, so are unscored. Grade them with `surefoot regrade`."
            )
        planned = ((results.get("n-samples") or {}).get(self._task) or {}).get("effective")
        for (filter, metric), scores in self._scores.items():
            stated = amount(((results.get("results") or {}).get(self._task) or {}).get(f"{metric},{filter}"))
            if filter != name or self._unscored:
                continue
            if planned and len(scores) < planned:
                yield f"{file} has {len(scores):,} samples, and its results file counts {planned:,}. Copy it again."
            elif stated is not None and abs(stated - sum(scores) / len(scores)) > 1e-4:
                yield f"The mean {metric} in {file} is {sum(scores) / len(scores):.1%}, not its results' {stated:.1%}."
        if (results.get("config") or {}).get("use_cache"):
            yield "lm_eval ran with --use_cache. Cached replies are not repeats, so consistency may be overstated."
        if (self._config.get("repeats") or 1) > 1:
            yield f"{file} has several replies to a document and one score for them all, so they are one trial."

    def _notes(self) -> Iterator[str]:
        if len(self._metrics) > 1 and not self._options.scorer:
            chosen = ", ".join(dict.fromkeys(metric for _, metric in self._scores))
            yield f'Of the metrics {", ".join(self._metrics)}, "{chosen}" decides. --scorer changes that.'
        if not self._results:
            yield f"No results file lies beside {self._source.path.name}, so the model's settings are unknown."


def _score(value: Any) -> float | None:
    """The harness writes NumPy's booleans and narrow floats as text."""
    if isinstance(value, str) and value in ("True", "False"):
        value = value == "True"
    try:
        return value if isinstance(value, bool) else score if math.isfinite(score := float(value)) else None
    except (TypeError, ValueError):
        return None


def _model_arguments(given: Any) -> dict[str, Any]:
    if isinstance(given, str):
        return {name.strip(): value for name, _, value in (part.partition("=") for part in given.split(",")) if value}
    return dict(given or {})


def _requests(sample: dict[str, Any]) -> list[list[Any]]:
    """Each is a prompt, and then a continuation to score or the settings to generate with."""
    given = sample.get("arguments") or []
    requests = [list(request.values()) for request in given.values()] if isinstance(given, dict) else given
    return [request for request in requests if isinstance(request, list) and request]


def _answer(sample: dict[str, Any], requests: list[list[Any]], metric: str | None) -> tuple[Any, Any]:
    """What was graded, and what was expected. Of several choices, that is the likeliest."""
    answers, target = sample.get("filtered_resps"), sample.get("target")
    if not (requests and isinstance(requests[0][-1], str)):
        return (answers[0] if isinstance(answers, list) and len(answers) == 1 else answers), target
    # Some tasks vary the context and not the choice, and other metrics weigh choices in ways of their own.
    if len(requests) < 2 or len({as_text(request[0]) for request in requests}) > 1 or metric not in ("acc", "acc_norm"):
        return None, target
    choices = [request[1].removeprefix(" ") for request in requests]
    likelihoods = [
        float(answer[0]) / (max(len(choice), 1) if metric == "acc_norm" else 1)
        for answer, choice in zip(answers or (), choices, strict=False)
    ]
    chosen = choices[likelihoods.index(max(likelihoods))] if likelihoods else None
    if not str(target).isdecimal() or int(str(target)) >= len(choices):
        return chosen, target
    if str(target) in choices:  # an index, or that very choice: only a pass tells which
        return chosen, chosen if sample[metric] else None
    return chosen, choices[int(str(target))]
