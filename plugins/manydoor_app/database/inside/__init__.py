"""What runs inside the booted app. It imports only the standard library and the app's own packages."""
