import io
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.errors import InputError
from surefoot.files import json_stream
from surefoot.files.json_stream import pieces

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


def read(text, *split, chunk=2**20):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_CHUNK", chunk)
        return list(pieces(io.StringIO(text), "log.json", split))


@settings(derandomize=True, deadline=None)
@given(VALUES, st.lists(VALUES, max_size=4), st.integers(1, 9), st.sampled_from([None, 1]))
def test_the_pieces_are_the_document_however_it_is_buffered(head, samples, chunk, indent):
    found = read(json.dumps({"head": head, "samples": samples}, indent=indent), "samples.*", chunk=chunk)
    assert [(piece.path, piece.value) for piece in found] == [("head", head), *(("samples.*", s) for s in samples)]


@settings(derandomize=True, deadline=None)
@given(st.lists(VALUES, min_size=1, max_size=3), st.data())
def test_a_document_cut_anywhere_is_refused(samples, data):
    text = json.dumps({"samples": samples})
    with pytest.raises(InputError, match=r"log\.json, line 1"):
        read(text[: data.draw(st.integers(1, len(text) - 1))], "samples.*", chunk=4)


def test_lines_are_documents_and_python_nans_are_read():
    first, second = read('{"a": NaN}\n\n{"a": 2}\n', chunk=3)
    assert math.isnan(first.value["a"]) and (first.line, second.line) == (1, 3)


@pytest.mark.parametrize("text", ["[" * 10**6, "[" * 150 + "]" * 150, '{"a":' * 10**5])
def test_absurd_nesting_is_refused(text):
    with pytest.raises(InputError, match="nested"):
        read(text, "*")
