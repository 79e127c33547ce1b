from manydoor import App


def test_only_the_tools_that_run_code_or_write_a_file_are_not_read_only(tmp_path):
    """A tool that is not read-only refuses `[redacted]`, so a search that was marked wrongly would too."""
    with App(project=tmp_path) as app:
        tools = app.gateway().specs("tool")
    assert len(tools) >= 14
    assert [tool.name for tool in tools if not tool.read_only] == [
        "app_refresh",
        "app_eval",
        "app_source",
        "profiler_report",
        "profiler_run",
    ]
