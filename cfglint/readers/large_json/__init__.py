"""Reads a JSON file of long lists without holding it all."""
