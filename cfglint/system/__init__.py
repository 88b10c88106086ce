"""Processes, the cache folder and other plumbing that knows nothing of configs or jobs."""
