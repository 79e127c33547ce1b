"""A request's body is read only up to a limit, so its JSON may stop anywhere."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manydoor_profiler._privacy.cut_json import read_cut_json

documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(documents)
def test_a_finished_value_survives_any_later_cut(document):
    start = '{"first": "kept", "rest": '
    text = f"{start}{json.dumps(document)}}}"
    assert read_cut_json(text) == json.loads(text)
    for end in range(len(start), len(text)):
        assert read_cut_json(text[:end])["first"] == "kept"


@pytest.mark.parametrize("cut", ["", "\\", "\\u00"])
def test_a_last_string_is_kept_as_far_as_it_goes(cut):
    assert read_cut_json('[{"note": "so far' + cut) == [{"note": "so far"}]


def test_deep_nesting_is_refused():
    with pytest.raises(ValueError, match="too deeply"):
        read_cut_json("[" * 10_000)
