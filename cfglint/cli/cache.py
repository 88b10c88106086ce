"""`cfglint cache [show | clear]`"""

from __future__ import annotations

import argparse
import contextlib
import os

from ..errors import CfglintError
from ..system.printable import printable
from ..system.store import Store, cache_folder
from ..system.streams import write
from ..wording import count
from .main import COMMANDS


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="cfglint cache", description=COMMANDS["cache"])
    parser.add_argument("action", nargs="?", choices=["show", "clear"], default="show", help="the default is show")
    parser.add_argument("--clear", action="store_true", help="the same as clear")
    parsed = parser.parse_args(arguments)
    store = Store()
    entries, folder = store.entries(), printable(cache_folder())
    usage = f"{count(len(entries), 'entry')}, {sum(status.st_size for _, status in entries) / 1e6:,.1f} MB"
    if parsed.action == "show" and not parsed.clear:
        write(f"{folder}: {usage} of at most {store.limit / 1e6:,.0f} MB\n")
        return 0
    for file, _ in entries:
        try:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(file)
        except OSError as error:
            raise CfglintError(f"can't remove {file}: {error.strerror}") from None
    write(f"{folder}: removed {usage}\n")
    return 0
