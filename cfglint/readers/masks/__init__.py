"""Segmentation masks."""
