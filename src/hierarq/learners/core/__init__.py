"""What all learners share: the call stack, value tables, exploration and schedules."""
