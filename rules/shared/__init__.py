"""Questions that the rules of several subjects ask."""
