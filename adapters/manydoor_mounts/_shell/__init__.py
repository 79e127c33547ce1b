"""Mounts for shell commands, which are too short to hold a server's session.

Each mount gets a warm process, its keeper, which holds the session. A command declares a plugin from the
keeper's `Description`, and its calls go to the keeper. Policy, redaction and audit stay with the command.
"""
