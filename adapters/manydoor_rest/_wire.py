"""The names that the door and its client agree on. The client imports this, so it imports nothing."""

JSON = "application/json"
NDJSON = "application/x-ndjson"

# The request headers of a call.
ASK = "manydoor-ask"
ANSWERS = "manydoor-answers"
RETRY = "manydoor-retry"
TIMEOUT = "manydoor-timeout"
FORM = "manydoor-form"

READ_RESOURCE = "/v1/resources/read"
"""A read runs a function, so it is a POST: any web page can make a browser send a GET."""
