"""A model at work on snapshots: the belief, and all that is read from it."""
