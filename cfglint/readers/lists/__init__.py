"""Text files with a line for each image."""
