"""`manydoor run`: starts a command with recording on, and reports what was recorded."""
