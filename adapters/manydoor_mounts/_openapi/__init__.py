"""Makes a plugin of an OpenAPI document. Nothing here imports the MCP SDK.

`mount` is the way in. `translation` turns a document into the plain data of `model`, which `cache` keeps.
A call then goes through `request`, `client` and `replies`.
"""
