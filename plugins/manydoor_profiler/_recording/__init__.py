"""The recorder, which runs inside the app. It may use only the standard library and the core."""
