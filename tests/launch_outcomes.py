"""The ways in which the `plan` fixture refuses a command."""


class JobFails(Exception):
    """`launch` would exit with 1."""


class JobUnchecked(Exception):
    """`launch` would exit with 2."""
