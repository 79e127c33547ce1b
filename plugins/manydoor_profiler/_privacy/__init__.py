"""Keeps secrets and personal data out of a profile."""
