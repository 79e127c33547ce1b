"""The names that the door and its client agree on. The client imports this, so it imports nothing."""

JSON = "application/json"
NDJSON = "application/x-ndjson"

# The request headers of a call.
ASK = "manydoor-ask"
ANSWERS = "manydoor-answers"
RETRY = "manydoor-retry"
TIMEOUT = "manydoor-timeout"
FORM = "manydoor-form"
DETACH = "manydoor-detach"
ITEMS = "manydoor-items"

ONLY_BEFORE = "before"
"""The value of `ASK` from a client that answers before a call runs, and cannot in mid-call."""
EACH, BATCHES, AT_END = "each", "batches", "end"
"""The values of `ITEMS`, which says how a stream of lines carries a generator's items."""

READ_RESOURCE = "/v1/resources/read"
"""A read runs a function, so it is a POST: any web page can make a browser send a GET."""
