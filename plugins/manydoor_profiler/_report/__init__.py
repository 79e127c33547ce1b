"""The HTML page of `profiler_report`. Python gathers its data, and the scripts in `assets` draw it."""
