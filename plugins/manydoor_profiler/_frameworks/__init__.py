"""What the collectors of web frameworks share: their hooks, and the reasons for a refusal."""
