"""A problem's agent as Soar-RL rules, run in the real Soar kernel."""
