"""Tool search: ranking tools, and the few tools that a door lists in place of them all."""
