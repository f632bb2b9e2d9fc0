"""Exact answers from a domain's tables: optima and the values of policies."""
