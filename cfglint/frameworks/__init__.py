"""A folder for each framework, and the code that turns a config into a `Job` with them. See docs/frameworks.md."""
