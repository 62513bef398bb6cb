import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.errors import InputError
from surefoot.files.yaml import read_yaml


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("yaml") / "suite.yaml"

    def read(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_yaml(path).value

    return read


def test_text_stays_text(read):
    texts = ["no", "007", "12:30", "2024-01-05", "0x1F", "1_000", "+44", "12e345", "on"]
    assert read(f"[{', '.join(texts)}, 7, -1.5, True, null, '8']") == [*texts, 7, -1.5, True, None, "8"]
    assert read("id: 1.10") == {"id": "1.10"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_it_reads_as_windows_saves_it(read, encoding):
    assert read("a: café\r\nb: |\r\n  x\r\n  y\r\n", encoding) == {"a": "café", "b": "x\ny\n"}


def test_anchors_and_merges_work_but_cannot_explode(read):
    assert read("a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}")["b"] == {"p": 1, "q": 3}
    bomb = "l0: &l0 [x]\n" + "".join(f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 10)}]\n" for n in range(12))
    with pytest.raises(InputError, match="expands"):
        read(bomb)
    with pytest.raises(InputError, match="nested"):
        read("[" * 200 + "]" * 200)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**20), 10**20) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abc é:", max_size=4), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(VALUES)
def test_any_json_reads_as_itself(read, value):
    assert read(json.dumps(value)) == value


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text("ab:- \n[]{},&*!#'\"|>?%\t", max_size=20))
def test_anything_else_reads_or_is_refused_with_the_file(read, text):
    try:
        json.dumps(read(text))
    except InputError as error:
        assert "suite.yaml" in str(error)
