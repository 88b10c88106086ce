"""Runs the readers: on every core or in a Slurm array, and through the cache."""
