from collections import Counter

import pytest

from surefoot.labelling.items import Data, is_right, items_of
from surefoot.labelling.plan import briefed


@pytest.mark.parametrize("seed", [0, 1])
def test_the_items_are_as_promised_and_each_can_be_told_from_the_others(seed):
    sentences, drawings, snippets = (items_of(Data(items=k, seed=seed)) for k in ("sentences", "drawings", "snippets"))
    assert Counter(item["answer"] for item in sentences) == {"cooking": 75, "astronomy": 75}
    assert len({briefed(item)["key"] for item in sentences + snippets}) == 250
    assert len({item["character"] for item in drawings}) == 50
    for item in drawings:
        strokes = {drawing["id"]: drawing["svg"].count("M") for drawing in item["drawings"]}
        assert item["answer"] == sorted(strokes, key=strokes.get, reverse=True)
    for item in snippets:
        exec(item["answer"]["fix"], {})
        with pytest.raises(Exception) as raised:
            exec(item["code"], {})
        assert item["message"].startswith(raised.typename)
        pairs = zip(item["code"].split("\n"), item["answer"]["fix"].split("\n"), strict=True)
        assert [n for n, (wrong, right) in enumerate(pairs, 1) if wrong != right] == [item["answer"]["line"]]


def test_a_label_is_right_whatever_its_case_or_layout_and_wrong_in_any_other_shape():
    assert is_right({"answer": "cooking"}, "Cooking")
    assert not is_right({"answer": ["a", "b"]}, ["b", "a"])
    item = {"answer": {"line": 1, "fix": "x = [1, 2]"}}
    assert is_right(item, {"line": "1", "fix": "x=[1,2]  # closed"})
    for label in (None, "x", {"line": 2, "fix": "x = [1, 2]"}, {"line": 1, "fix": "x = [1, 2"}, {"line": 1, "fix": 3}):
        assert not is_right(item, label)
