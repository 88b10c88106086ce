"""Tells which source files this interpreter can't compile. It runs none of them."""

from __future__ import annotations

import warnings

from .channel import Channel


def refusal(file: str) -> tuple[int, str] | None:
    """The line and the message of a file's syntax error. None if it has none, or can't be read."""
    try:
        with open(file, "rb") as stream:
            compile(stream.read(), file, "exec", dont_inherit=True)
    except SyntaxError as error:
        return error.lineno or 1, f"{type(error).__name__}: {error.msg}"
    except ValueError as error:
        return 1, f"ValueError: {error}"
    except (OSError, RecursionError):
        return None
    return None


def main() -> None:
    warnings.simplefilter("ignore")
    channel = Channel()
    for files in channel:
        channel.send([refusal(file) for file in files])
