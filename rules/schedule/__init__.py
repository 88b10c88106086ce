"""Loops, the optimiser and its schedule."""
