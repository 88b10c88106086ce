"""Transforms, and the batches that they give the model."""
