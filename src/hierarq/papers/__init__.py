"""The papers' experiments, each reported beside what the paper states and the exact optimum."""
