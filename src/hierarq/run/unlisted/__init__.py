"""Training where states are too many to list, on a simulator or a live environment."""
