"""Shows an app's database: its schema, rows, query plans and migrations."""
