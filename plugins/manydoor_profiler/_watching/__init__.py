"""`manydoor run --watch`: shows the values at a line, or a function's arguments and result."""
