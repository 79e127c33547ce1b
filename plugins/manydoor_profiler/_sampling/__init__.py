"""What the sampler works with: frames, calls, the threads and tasks of some work, and the sum of samples."""
