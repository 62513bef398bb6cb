"""What was released keeps working: names, flags, keys and the shapes of results."""

import re

import pytest
from interface import surface
from interface.results import RESULTS, result_of
from interface.shapes import Shapes, signature
from msgspec import defstruct

from surefoot.cli import COMMANDS


def test_the_interface_is_as_it_was_pinned():
    if complaint := surface.complaint(surface.pinned(), surface.surface()):
        pytest.fail(complaint, pytrace=False)


def test_every_command_prints_one_document_of_its_pinned_type_and_uses_the_store_that_it_is_given(project):
    assert {key.split()[0] for key in RESULTS} == {name for names in COMMANDS.values() for name in names}
    tasks = [{"id": f"t{n}", "input": f"case {n}", "expected": "ok", "kind": n % 2} for n in range(4)]
    agent = "async def answer(input):\n    print('noise')\n    return 'ok' if input < 'case 3' else 'no'"
    project.suite(agent, tasks=tasks, mode="shared")
    project.write("old.csv", "task,passed,human,judge\n" + "".join(f"t{n},1,{n % 2},1\n" for n in range(4)))
    lines = [
        "init new", "import old.csv --name old", "run --dry-run", "run", "regrade", "runs", "report",
        "report --by kind", "report old latest", "export", "export --output trials.csv", "compare old latest",
        "gate --run old --require accuracy=0.01", "plan", "explain", "audit --dry-run", "audit",
        "align old.csv --map human=human --map judge=judge", "memory", "schema", "mcp -- server",
    ]  # fmt: skip
    for line in lines:  # the other commands need a model, a browser or a person, which their own tests provide
        command, *rest = line.split()
        forms = [form for form in RESULTS if re.match(form.replace("RUN", r"\w+") + r"\b", line)]
        result_of(max(forms, key=len), project.cli(command, "--json", "--store", "elsewhere", *rest).out)
    assert not (project.folder / ".surefoot").exists()


def lines(*fields, function=lambda a, b=1: None):
    shape = Shapes({}, written=True).of("suite", defstruct("Suite", fields))
    return {*shape, *signature("f", function)}


@pytest.mark.parametrize(
    "changed",
    [
        lines(),
        lines(("tries", int, 5)),
        lines(("repeats", float, 5)),
        lines(("repeats", int, 3)),
        lines(("needed", int), ("repeats", int, 5)),
        lines(("repeats", int, 5), function=lambda a, b=2: None),
        lines(("repeats", int, 5), function=lambda a, c=0, b=1: None),
    ],
    ids=["removed", "renamed", "type", "default", "newly required", "parameter's default", "parameter's place"],
)
def test_a_broken_promise_fails_and_cannot_be_recorded_away(tmp_path, changed):
    (file := tmp_path / "pinned.txt").touch()
    surface.record(lines(("repeats", int, 5)), file)
    grown = lines(("repeats", int, 5), ("seed", int, 0), function=lambda a, b=1, *, c=0: None)
    assert surface.RECORD in surface.complaint(surface.pinned(file), grown)
    with pytest.raises(SystemExit, match="removed or changed"):
        surface.record(changed, file)
    surface.record(grown, file)
    assert surface.pinned(file) == grown
