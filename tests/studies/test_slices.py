import pytest
from msgspec.structs import replace
from stored_runs import save, trials

from surefoot.errors import InputError
from surefoot.records import Task
from surefoot.studies.slices import slice_runs


def accuracies(by):
    return [(part.value, part.metrics["accuracy"].value) for part in by.slices]


def test_report_slices_by_task_metadata_in_any_letter_case(project, store):
    tasks = [Task(f"t{n}", metadata={"Level": level}) for n, level in enumerate([10, 2, 2, 2, 0, None])]
    save(store, "a", trials(2, tasks=6, repeats=2), tasks)
    profile = project.cli("report", "--by", "level", "--json", "--html", "a.html", "--markdown", "a.md").json
    assert (profile["tasks"], profile["by"]["column"]) == (6, "Level")
    assert [(s["value"], s["tasks"], s["metrics"]["pass^2"]["value"]) for s in profile["by"]["slices"]] == [
        ("0", 1, 0), ("2", 3, pytest.approx(1 / 3)), ("10", 1, 1), (None, 1, 0),
    ]  # fmt: skip
    assert "<h2>By Level</h2>" in project.lines("a.html")
    assert any(line.startswith("| `2` | 3 | 6 | 33% [") for line in project.lines("a.md"))


def test_a_value_that_varies_within_a_task_slices_its_trials(store):
    records = [replace(r, metadata={"host": "ab"[r.repeat]}) for r in trials(4, tasks=4, repeats=2)]
    records[1] = replace(records[1], outcome="failed")
    by, lacking = slice_runs([save(store, "a", records), save(store, "b", trials(15))], "HOST")
    assert accuracies(by) == [("a", 1), ("b", 0.75)]
    assert "several slices" in by.warnings[0]
    assert accuracies(lacking) == [(None, 0.5)]


def test_very_many_values_are_capped_and_an_unknown_column_lists_the_choices(store):
    run = save(
        store, "a", trials(9, tasks=60), [Task(f"t{n}", metadata={"n": min(n, 55), "kind": 1}) for n in range(60)]
    )
    (by,) = slice_runs([run], "n")
    assert (len(by.slices), by.left_out, by.slices[-1].tasks) == (50, 6, 5)
    assert "50 commonest of 56" in by.warnings[0]
    with pytest.raises(InputError, match="Choose from: kind, n"):
        slice_runs([run], "level")
