"""A command's side of the warm process: starting it, and handing a command over."""
