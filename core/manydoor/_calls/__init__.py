"""The call path, and the policy, approval and records along it. Start at `call.py`."""
