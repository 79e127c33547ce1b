"""Quotes the code that an outcome depends on: a slice through what ran, likeliest cause first.

`gathering` turns the code that ran into a graph of lines, `clues` and `matching` find the lines to start
from, `suspicion` spreads from those along the links, and `listing` writes the most suspect out.
"""
