"""The plain data and small rules that every other layer shares: specs, errors, content and config."""
