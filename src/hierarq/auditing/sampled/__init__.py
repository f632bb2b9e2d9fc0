"""Testing each `sees` on samples, where states are too many to list."""
