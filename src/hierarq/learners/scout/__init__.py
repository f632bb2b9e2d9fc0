"""The parts of the learner `scout`: its model of actions, its plan in that model, and how it explores."""
