"""Makes a profile of each test, job, command and chosen block of code."""
