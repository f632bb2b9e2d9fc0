"""A `Domain` from the counts of what a simulator or a live environment does."""
