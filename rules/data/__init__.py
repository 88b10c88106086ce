"""The files: whether they are there, sound, and the ones that the dataset expects."""
