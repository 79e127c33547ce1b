"""The page of `profiler_report` and `profiler_get`. Python gathers its data, and `assets` draw it."""
