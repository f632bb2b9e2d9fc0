"""Economic Hierarchical Q-learning. Read `rule` first; `subsidies` has the parent's side of each call."""
