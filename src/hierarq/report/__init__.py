"""Showing results: tables for the terminal, plots and pages."""
