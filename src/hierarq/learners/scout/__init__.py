"""The parts of the learner `scout`: its model of actions, the states that it imagines, its plan and its curiosity."""
