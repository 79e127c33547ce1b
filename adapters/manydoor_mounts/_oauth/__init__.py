"""Signing in to a server that wants OAuth. The MCP SDK's client does the protocol's work.

`manydoor mounts login` stores the tokens in the project's `.manydoor/`. Every process that reaches the server
reads and refreshes them there, and none of those ever opens a browser.
"""
