"""Tasks: calls that are stored, run by a worker, and followed through any door. No plain call needs it."""
