"""The names by which `manydoor run` and the recorder in an app's process find each other."""

#: The variable in which `manydoor run` describes itself to the processes of its command, as JSON.
LAUNCH_VARIABLE = "MANYDOOR_RUN"
COLLECTORS = "manydoor_profiler.collectors"
STARTUP_HOOKS = "manydoor_profiler.startup"
