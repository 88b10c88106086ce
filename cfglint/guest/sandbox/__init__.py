"""Keeps a process from changing any file outside its scratch folder, and records the files that it reads."""
