"""MiniGrid's environments, with their full state as named variables."""
