import random

import pytest

from surefoot.files.cells import CellError, ConfidenceColumn, Numbers, find_column


def test_numbers_in_either_convention_are_read_back():
    rng = random.Random(0)
    for _ in range(500):
        value, places = rng.uniform(0, 10 ** rng.randint(0, 7)), rng.randint(0, 4)
        marks = str.maketrans(",.", rng.choice([",.", ".,", " ,", "'."]))
        numbers = Numbers(lambda marks=marks: ["0.5".translate(marks)])
        assert numbers.number(f"{value:,.{places}f}".translate(marks)) == round(value, places)


def test_a_number_that_could_be_a_thousand_times_larger_is_refused():
    for numbers, text in [(Numbers(), "1,234"), (Numbers(doubt_points=True), "1.234 ")]:
        with pytest.raises(CellError, match=r"1\.234 or 1234"):
            numbers.number(text)
    assert [Numbers().number(text, whole=True) for text in ("1,234", "1,000", "NA")] == [1234, 1000, None]


def test_the_scale_of_confidences_is_decided_for_the_column():
    def read(*column):
        return list(map(ConfidenceColumn(Numbers(), lambda: column).confidence, column))

    assert read("1", "0,8", "80%", "") == [1, 0.8, 0.8, None]
    assert read("1", "0", "85") == [0.01, 0, 0.85]
    for column in [("1", "4", "5"), ("0.5", "80"), ("80", "0.5"), ("120%",)]:
        with pytest.raises(CellError, match="scale"):
            read(*column)


def test_a_column_is_found_in_any_case_unless_two_fit():
    assert find_column(["Input Tokens"], "input_tokens") == "Input Tokens"
    with pytest.raises(CellError, match="both"):
        find_column(["Cost", "COST"], "cost")
