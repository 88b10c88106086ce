"""Checkpoints: what loads, resuming, and the weights that a test is given."""
