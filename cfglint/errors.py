"""The one exception that callers see, and the one that a signal raises."""


class CfglintError(Exception):
    """cfglint could not do its work: bad usage or settings, a missing config file, a broken plugin. Exit status 2."""


class Terminated(SystemExit):
    """A signal asks the command to stop. Whatever code it interrupts is not to blame."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.number = number
