"""`manydoor mounts import`: makes mounts of the servers in an MCP client's config. It starts none of them."""
