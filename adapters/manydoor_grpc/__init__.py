"""The gRPC door: one generic service, and a typed service for each plugin."""
