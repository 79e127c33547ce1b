"""Shows how a web app is wired: its routes, middleware, settings, models and more."""
