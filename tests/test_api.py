import asyncio

import pytest

import surefoot

TASKS = [{"input": "ab", "expected": "AB"}, {"input": "cd", "expected": "no"}]


@pytest.mark.parametrize("mode", ["worker", "shared"])
def test_it_runs_inside_a_notebooks_event_loop_with_functions_defined_there(tmp_path, mode):
    @surefoot.tool(writes=False)
    def upper(text):
        return text.upper()

    async def answer(input):
        return upper(input)

    suite = {"tasks": TASKS, "agent": {"python": answer, "mode": mode}, "conditions": {}, "concurrency": 2}

    async def cell():
        return surefoot.run(suite, repeats=2, store=tmp_path, progress=False)

    profile = asyncio.run(cell())
    assert profile.metrics["accuracy"].value == 0.5
    assert surefoot.load_profile(store=tmp_path) == profile
    assert [record.tool_calls[0].name for record in surefoot.load_records(store=tmp_path)] == ["upper"] * 4
    with pytest.raises(surefoot.SurefootError, match="needs a suite"):
        surefoot.regrade(store=tmp_path)
    lenient = suite | {"graders": [lambda task, record: record.output.isupper()]}
    assert surefoot.regrade(suite=lenient, store=tmp_path, progress=False).metrics["accuracy"].value == 1


def test_an_edited_agent_and_its_helpers_are_imported_afresh(project):
    code = "from words import WORD\nasync def answer(input): return WORD"
    project.suite(code, mode="shared")
    accuracies = []
    for word in ("wrong", "ok"):
        project.write("words.py", f"WORD = {word!r}")
        profile = surefoot.run(project.folder, store=project.folder / "store", progress=False)
        accuracies.append(profile.metrics["accuracy"].value)
    assert accuracies == [0, 1]
