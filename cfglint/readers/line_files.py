"""Goes through a small text file that holds one image's labels, within its format's limits."""

from __future__ import annotations

import io
from typing import Callable

from .limits import TooLarge, Unreadable
from .scanning import Failure, File


def visit_lines(
    file: File, visit: Callable[[int, str], None], encoding: str, most_bytes: int, most_lines: int
) -> Failure | None:
    """Calls `visit` with each line's number and text. Returns why the file can't be read; None if it was."""
    try:
        with io.TextIOWrapper(file.open(most_bytes), encoding=encoding) as lines:
            for number, line in enumerate(lines, 1):
                if number > most_lines:
                    raise TooLarge(f"it is over the limit of {most_lines:,} lines")
                visit(number, line)
    except OSError as error:
        return Failure.of(error)
    except UnicodeDecodeError:
        return Failure("unreadable", "it is not saved as UTF-8")
    except Unreadable as error:
        return Failure("unreadable", str(error))
    return None
