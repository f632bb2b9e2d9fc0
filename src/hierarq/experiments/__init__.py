"""The verbs that train: one learner, several side by side, and a search for settings."""
