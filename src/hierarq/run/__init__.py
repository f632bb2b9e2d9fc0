"""Running learners: the loop, seeds over threads, and the results."""
