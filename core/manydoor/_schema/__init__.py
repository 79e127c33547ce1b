"""Types and values: from hints to JSON Schemas, and from arguments and results to checked JSON."""
