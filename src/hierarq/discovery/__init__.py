"""Finding a hierarchy from the state variables and experience."""
