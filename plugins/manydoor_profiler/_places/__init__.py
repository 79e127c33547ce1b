"""Finds the project's part in what a framework does: its views, fields and relations."""
