"""Reads stored profiles, and says what they show."""
