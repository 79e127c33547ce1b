"""Makes a profile of each web request."""
