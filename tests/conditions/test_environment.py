import json
import re
from contextlib import suppress
from copy import deepcopy
from datetime import date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.conditions.environment import EnvironmentOptions, Reshaper
from surefoot.errors import OptionError
from surefoot.files.options import convert

FIELDS = ["order_id", "status", "created_at", "unit_price", "items", "data"]
DATA_KEYS = ["ORD-1", "user_42", "New York", "2024-01-05", "", "é", "_private", "USD"]
MOMENTS = st.dates(date(1000, 1, 1)).map(str) | st.datetimes(datetime(1000, 1, 1)).flatmap(
    lambda moment: st.sampled_from([str(moment), moment.isoformat() + "Z"])
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("ab -1") | MOMENTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS + DATA_KEYS), inner, max_size=5),
    max_leaves=12,
)
STRENGTHS = st.sampled_from(["mild", "medium", "severe"])


def restored(value):
    """What a reader who knows the field names, but not the style, makes of a value."""
    if isinstance(value, dict):
        fields = {name.replace("_", ""): name for name in FIELDS}
        return {fields.get(key.lower().replace("_", ""), key): restored(item) for key, item in value.items()}
    if isinstance(value, list):
        return [restored(item) for item in value]
    if isinstance(value, str) and (match := re.fullmatch(r"(.+ \d{4})(.*)", value)):
        for form in ("%d %B %Y", "%B %d, %Y", "%d %b %Y"):
            with suppress(ValueError):
                return str(datetime.strptime(match[1], form).date()) + match[2].replace(" at ", "T")
    return value


def unwrapped(value, reshaper):
    probe = reshaper.result(0)
    while isinstance(probe, dict):
        [probe], [value] = probe.values(), value.values()
    return value


@settings(derandomize=True, deadline=None, max_examples=400)
@given(VALUES, STRENGTHS, st.integers(0, 99))
def test_reshaping_can_be_undone_so_it_loses_nothing(value, strength, seed):
    reshaper, before = Reshaper(strength, seed), deepcopy(value)
    shown = reshaper.result(value)
    assert json.dumps(value) == json.dumps(before)
    assert json.dumps(shown) == json.dumps(Reshaper(strength, seed).result(value))
    assert json.dumps(restored(unwrapped(shown, reshaper)), sort_keys=True) == json.dumps(value, sort_keys=True)


@settings(derandomize=True, deadline=None)
@given(st.lists(VALUES, max_size=3), STRENGTHS, st.integers(0, 99))
def test_json_in_a_text_is_reshaped_alike_and_stays_text(value, strength, seed):
    reshaper = Reshaper(strength, seed)
    assert json.loads(reshaper.result(json.dumps(value))) == reshaper.result(value)


@settings(derandomize=True, deadline=None)
@given(st.sets(st.sampled_from(["order_id", "orderId", "OrderId", "ORDER_ID", "id", "Id", "ID"])), st.integers(0, 99))
def test_keys_and_parameters_never_collide(names, seed):
    reshaper = Reshaper("medium", seed)
    assert set(reshaper.result({name: name for name in sorted(names)}).values()) == names
    assert len(set(reshaper.parameters(names).values())) == len(names)


@pytest.mark.parametrize("seed", range(12))
def test_each_strength_adds_to_one_style(seed):
    order = {"order_id": "2024-03-04", "created_at": "2024-03-04"}
    mild, medium, severe = (Reshaper(strength, seed) for strength in ("mild", "medium", "severe"))
    created, order_id = medium.parameter("created_at"), medium.parameter("order_id")
    assert order_id in ("orderId", "OrderId", "ORDER_ID")
    assert mild.parameter("order_id") == "order_id"
    assert list(mild.result(order).items()) == [(created, "2024-03-04"), (order_id, "2024-03-04")]
    assert medium.result(order)[created] in ("4 March 2024", "March 4, 2024", "4 Mar 2024")
    assert medium.result(order)[order_id] == "2024-03-04"
    assert severe.result(order) != unwrapped(severe.result(order), severe) == medium.result(order)


def test_seeds_give_different_styles():
    assert len({Reshaper("medium", seed).parameter("order_id") for seed in range(30)}) == 3


def test_rows_with_the_same_keys_are_records_whatever_the_keys_are_called():
    scans = [{"event": "sorted", "town": "Leeds"}, {"event": "arrived", "town": "Derby"}]
    for seed in range(12):
        shown = Reshaper("mild", seed).result({"scans": scans})["scans"]
        assert [[(key.lower(), cell) for key, cell in row.items()] for row in shown] == [
            [*row.items()][::-1] for row in scans
        ]


def test_numbers_in_json_text_keep_their_digits():
    numbers = "[1.10,1E5,-0,0.12345678901234567890123,123456789012345678901234567890]"
    shown = Reshaper("severe", 1).result(f'{{"unit_price": {numbers}}}')
    assert numbers in shown and "unit_price" not in shown


@pytest.mark.parametrize(
    "value",
    [
        {"bob": 3, "alice": 1.5, "new_york": None},
        [{"bob": 3, "alice": 1}, {"bob": 0, "alice": 2}],
        {"user_42": "a", "ORD-1": 1},
        '{"order_id": 1, "order_id": 2}',
        '{"order_id": 1',
        "[1,  2]",
        "2024-13-45",
        "due 2024-01-05",
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_data_keys_and_text_that_cannot_be_reshaped_faithfully_stay(value):
    for seed in range(12):
        assert json.dumps(Reshaper("medium", seed).result(value)) == json.dumps(value)


def test_options_have_defaults_and_bounds():
    assert convert({}, EnvironmentOptions) == EnvironmentOptions(strength="medium", repeats=2)
    for bad in ({"repeats": 0}, {"strength": "hard"}):
        with pytest.raises(OptionError):
            convert(bad, EnvironmentOptions)
