"""Finds where the time of a recording goes, by looking at its threads and tasks many times a second."""
