"""Compiling a problem: states to integers; transitions, exits, guards and views to arrays."""
