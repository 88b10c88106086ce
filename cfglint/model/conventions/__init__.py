"""The facts in which frameworks differ, by subject. `frameworks/` gives the values."""
