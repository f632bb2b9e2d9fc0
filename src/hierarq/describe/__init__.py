"""Describing a problem: a domain, its tasks, and their checks."""
