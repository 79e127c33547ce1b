"""Where functions run: threads, tasks, worker processes, and the state that they share."""
