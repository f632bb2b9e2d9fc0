"""What a hierarchy and its abstractions cost, worked out exactly before any training."""
