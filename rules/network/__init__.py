"""Whether the parts of the model, and its losses, fit each other."""
