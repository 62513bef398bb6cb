import pytest
from stored_runs import save

from surefoot.cli.report import _price
from surefoot.errors import InputError
from surefoot.importers.transcripts import UNKNOWN_MODEL
from surefoot.records import ModelCall, Record, Spend, Usage, total_usage
from surefoot.studies.reprice import price_of, read_prices, reprice


def parse_price(text):
    model, rates = _price(text)
    return model, price_of(model, rates)


TOKENS = Usage(1, 1_000_000, 100_000, 1_100_000, cached_tokens=400_000, cost=7.0, cost_floor=7.0)


def trial(*models, task="t", usage=TOKENS):
    events = tuple(ModelCall(model=model, usage=usage) for model in models)
    return Record(task=task, outcome="passed", events=events, usage=total_usage([usage] * max(1, len(models))))


def at(run, *prices):
    return reprice([run], {}, dict(map(parse_price, prices)))[0].profile


def test_a_real_run_is_repriced_for_one_report_alone(project, provider):
    project.suite(
        "def answer(input, trial):\n    return trial.model.run(input)",
        provider=provider,
        conditions={"faults": {"rate": 0.5}},
    )
    usage = project.run()["usage"]
    project.suite(provider=provider, file="other.yaml", prices={"acme/big": {"input": 1, "output": 2}})
    profile = project.cli("report", "--prices", "other.yaml", "--json").json
    expected = (usage["input_tokens"] + 2 * usage["output_tokens"]) / 1e6
    assert 0 < expected < usage["cost"]
    assert profile["faults"]["delivered"]
    assert profile["usage"]["cost"] == pytest.approx(expected)
    assert project.cli("report", "--json").json["usage"] == usage
    assert "Choose from: acme/big" in project.refused("report", "--price", "acme/bug=1,2")


def test_each_call_takes_its_own_models_price_and_the_rest_keep_their_cost(store):
    run = save(store, "a", [trial("acme/big", "acme/small")])
    assert at(run, "ACME:big=2,10,0.5", "small=1,1").usage.cost == pytest.approx(1.2 + 0.2 + 1 + 1.1)
    partly = at(run, "acme/big=2,10")
    assert partly.usage.cost == pytest.approx(3 + 7)
    assert "as recorded for acme/small" in partly.warnings[0]
    with pytest.raises(InputError, match="other/big matches no model"):
        at(run, "other/big=2,10")


def test_an_import_without_calls_goes_by_its_model_or_name(store):
    run = save(store, "mine", [trial()], spends=[Spend(usage=TOKENS, task="t")], settings={"model": "acme/big"})
    assert at(run, "mine=2,10").usage.cost == at(run, "acme/big=2,10").usage.cost == pytest.approx(6)


def test_an_imported_call_that_names_no_model_goes_by_the_runs(store):
    run = save(store, "mine", [trial(UNKNOWN_MODEL)], settings={"model": "acme/big"})
    assert at(run, "acme/big=2,10").usage.cost == pytest.approx(3)


def test_what_cannot_be_repriced_is_unknown_and_said(store):
    run = save(store, "a", [trial(), trial(task="u", usage=Usage(model_calls=1, cost=0.0))])
    profile = at(run, "a=2,10")
    assert (profile.usage.cost, profile.metrics["cost_per_trial"].value) == (None, None)
    assert "The cost of 1 trial is unknown" in profile.warnings[0]


def test_a_price_list_may_hold_other_models_but_not_only_those(project, store):
    listed = read_prices(project.write("p.yaml", "big: {input: 2, output: 10}\nspare: {input: 1, output: 1}"))
    runs = [save(store, "a", [trial("acme/big")]), save(store, "b", [trial("acme/small")])]
    a, b = (run.profile for run in reprice(runs, listed, {}))
    assert (a.usage.cost, b.usage.cost) == (3, 7)
    assert "spare" in a.warnings[1]
    assert "Not repriced" in b.warnings[0]
    with pytest.raises(InputError, match="matches no model"):
        reprice(runs[1:], listed, {})
    with pytest.raises(InputError, match=r'line 3: unknown key "outptu"'):
        read_prices(project.write("p.yaml", "big:\n  input: 2\n  outptu: 10"))


@pytest.mark.parametrize("text", ["big", "=1,2", "big=1", "big=1,2,3,4", "big=-1,2", "big=nan,2", "big=1,inf"])
def test_a_misshapen_price_is_refused(text):
    with pytest.raises(InputError, match="expected MODEL=INPUT,OUTPUT"):
        parse_price(text)
