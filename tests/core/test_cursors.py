import pytest
from hypothesis import given
from hypothesis import strategies as st

from manydoor import Failure
from manydoor.doors import page_of


@given(st.lists(st.text(max_size=4), unique=True), st.integers(1, 4))
def test_the_pages_make_the_whole_list(items, size):
    page, cursor = page_of("tools", items, str, None, size)
    seen = list(page)
    while cursor is not None:
        page, cursor = page_of("tools", items, str, cursor, size)
        assert page
        seen += page
    assert seen == items


def test_a_sorted_list_goes_on_after_an_item_that_has_gone():
    cursor = page_of("tools", ["a", "b", "c"], str, None, 2)[1]
    assert page_of("tools", ["a", "c", "d"], str, cursor, 2) == (["c", "d"], None)


@pytest.mark.parametrize(("name", "items"), [("prompts", ["a", "b", "c"]), ("tools", ["c", "a"])])
def test_a_cursor_that_cannot_be_placed_is_refused(name, items):
    cursor = page_of("tools", ["a", "b", "c"], str, None, 2)[1]
    with pytest.raises(Failure, match="Start again"):
        page_of(name, items, str, cursor, 2)
