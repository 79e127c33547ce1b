"""Which of the project's functions ran for a piece of work, and at which lines they returned."""

#: A function is followed for this many returns, so that a hot one costs next to nothing.
MAX_RETURNS = 50
