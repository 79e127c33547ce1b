import json
from itertools import count

import pytest

from manydoor.toolkit import PAGE_BYTES, fit_page


@pytest.mark.parametrize("item", [1, "語" * 30, {"text": "\x01" * 50}])
@pytest.mark.parametrize("beside", [None, "x" * 9000])
def test_a_page_is_full_and_no_larger(item, beside):
    page = fit_page([item] * 20_000, beside)
    assert PAGE_BYTES - 400 < len(json.dumps([page, beside], ensure_ascii=False).encode()) <= PAGE_BYTES + 4


def test_paging_always_advances_and_reads_one_item_ahead():
    assert fit_page(["x" * 99_000, "y"]) == ["x" * 99_000]
    numbers = count()
    assert len(fit_page(numbers)) + 1 == next(numbers)
