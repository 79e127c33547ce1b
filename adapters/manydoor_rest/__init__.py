"""The REST door, and the client that `--connect` and `manydoor.connect` use to reach it."""
