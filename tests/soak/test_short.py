import pytest

from tests.soak.__main__ import THREADS, Gauges, assert_no_growth, soak

pytestmark = pytest.mark.slow

CALLS = 10_000
# The count of blocks wanders by about 1,000 with the pool's threads and the calls that are still ending.
# 9,000 calls come after the warm-up, so one object left behind by each is well over the allowance.
# The resident size takes some 10,000 calls to level off, so here it catches only a large leak in C code.
ALLOWED = Gauges(megabytes=20, blocks=3000, threads=THREADS, descriptors=0)


def test_a_short_soak(tmp_path):
    assert_no_growth(*soak(CALLS, tmp_path), ALLOWED)
