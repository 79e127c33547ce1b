import json

from hypothesis import given
from hypothesis import strategies as st

from manydoor.doors import Overlong
from manydoor_mcp._unreadable import outer_members

TRICKY = st.text('ab"\\,:{}id 1\né') | st.sampled_from(["id", ',"id":9}', '"id":9'])
VALUES = st.recursive(
    st.integers() | TRICKY, lambda inner: st.lists(inner) | st.dictionaries(TRICKY, inner), max_leaves=8
)


@given(st.integers() | TRICKY, VALUES, st.permutations(range(4)), st.sampled_from([(",", ":"), (", ", ": ")]))
def test_the_id_is_found_at_either_end_and_never_inside_the_params(id, value, order, separators):
    params = {"id": 0, "first": value, "pad": "x" * 5000, "last": value, "method": "no"}
    members = [("jsonrpc", "2.0"), ("id", id), ("method", "tools/call"), ("params", params)]
    line = json.dumps(dict(members[at] for at in order), separators=separators).encode()
    assert outer_members(Overlong.of(line)) == dict(members[:3])
