"""The MCP doors: `stdio` is the door `mcp`, and `http` is the door `mcp-http`. Both serve one `Server`."""
