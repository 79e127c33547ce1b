"""Queries that a program gives straight to a database driver."""
