"""Inspect. sums.eval is a Zstandard log that inspect-ai 0.3.298 wrote for a scripted model, with tracebacks blanked.

It has two samples of two epochs, each with one tool call. Sample a passes once and crashes once; b fails twice.
"""

import json
from pathlib import Path

from parts import public_data
from project import events, value

from surefoot.importers.inspect_files import zipfile

SUMS = Path(__file__).with_name("sums.eval")


def imported(project, *arguments):
    return project.cli("import", *arguments, "--json").json["runs"]


def header_and_samples():
    with zipfile.ZipFile(SUMS) as archive:
        names = sorted(name for name in archive.namelist() if name.startswith("samples/"))
        return json.loads(archive.read("header.json")), [json.loads(archive.read(name)) for name in names]


def test_an_errored_epoch_fails_and_the_difference_from_the_header_is_told(project):
    [run] = imported(project, SUMS)
    assert "own accuracy as 50.0%, and Surefoot 25.0%" in " ".join(run["warnings"])
    assert run["usage"]["total_tokens"] == 120  # without the scorer's 303
    trials = project.trials()
    assert [trial["outcome"] for trial in trials] == ["passed", "failed", "failed", "failed"]
    assert [(call["name"], call["result"]) for call in events(trials[0], "tool_call")] == [("add", "5")]
    assert "attachment://" not in json.dumps(trials)
    assert value(imported(project, SUMS, "--scorer", "model_graded_qa")[0], "accuracy") == 0.75


def test_the_declared_headline_decides_and_invalid_samples_are_unscored(project):
    header, samples = header_and_samples()
    header["eval"]["headline_metric"] = {"scorer": "model_graded_qa"}
    header["results"]["headline"] = {"scorer": "model_graded_qa", "score": "model_graded_qa", "metric": "accuracy"}
    samples[3]["invalidation"] = {"author": "someone"}
    samples[0]["error_retries"] = [{"message": "KeyError"}]
    [run] = imported(project, project.write("log.json", json.dumps(header | {"samples": samples})))
    assert "ran 1 of the samples in log.json again" in " ".join(run["warnings"])
    assert [trial["outcome"] for trial in project.trials()] == ["passed", "failed", "passed", "unscored"]


def test_a_sample_in_chunks_is_joined_in_order(project):
    header, [sample, *_] = header_and_samples()
    with zipfile.ZipFile(project.folder / "chunks.eval", "w") as archive:
        archive.writestr("header.json", json.dumps(header))
        for number, event in enumerate(sample.pop("events")):
            archive.writestr(f"samples/a_epoch_1/events/{number}.json", json.dumps([event]))
        archive.writestr("samples/a_epoch_1/events/stats.json", "{}")
        archive.writestr("samples/a_epoch_1/sample.json", json.dumps(sample))
    imported(project, "chunks.eval")
    [trial] = project.trials()
    assert (trial["outcome"], trial["tool_call_count"], trial["usage"]["total_tokens"]) == ("passed", 1, 30)


def test_cut_logs_are_refused_and_the_store_is_unchanged(project):
    imported(project, SUMS)
    before = project.stored_bytes()
    header, samples = header_and_samples()
    project.write("cut.json", json.dumps(header | {"samples": samples}, indent=1)[:-500])
    (project.folder / "cut.eval").write_bytes(SUMS.read_bytes()[:-500])
    assert "cut.json, line " in project.refused("import", "cut.json")
    assert "cut.eval: the .eval archive is cut short" in project.refused("import", "cut.eval")
    assert project.stored_bytes() == before


def test_real_logs_give_their_known_figures(project):
    def run_of(*names):
        [run] = imported(project, *(public_data(f"logs/inspect/{name}") for name in names))
        return run, (run["trials"]["total"], value(run, "accuracy"))

    run, figures = run_of("inspect_scout__popularity.eval")
    assert (figures, run["usage"]["total_tokens"]) == ((100, 0.63), 6155)
    run, figures = run_of("inspect_ai__log_streaming.eval")
    assert (figures, run["tasks"]) == ((4, 0.75), 2)
    run, figures = run_of("inspect_ai__browser.json.gz")
    assert (figures, run["usage"]["total_tokens"], project.trials()[0]["tool_call_count"]) == ((1, 1), 15516, 4)
    run, figures = run_of("inspect_ai__popularity.json")
    assert figures == (3, 2 / 3) and "cancelled" in run["warnings"][0]
    run, figures = run_of("inspect_ai__popularity.eval")
    assert figures == (10, None) and "has no scores" in run["warnings"][0]
    run, figures = run_of("vitals__An-R-Eval.json.gz")
    judged, header, partial = run["warnings"][:3]
    assert figures == (26, 0) and "judged" in judged and "26.9%" in header and partial.startswith("7 of the trials")
    assert run_of("inspect_ai__log_formats.eval", "inspect_ai__log_formats.json")[1] == (1, 0)
    assert "holds no samples" in project.refused("import", public_data("logs/inspect/inspect_ai__no-samples.json"))
