"""What tests must allow for while coverage is measured."""

import os

SQLITE = () if "COVERAGE_PROCESS_START" in os.environ else ("sqlite3",)
"""For a check that `sqlite3` is not imported. Coverage itself imports it, in every process."""
