"""What a command prints, where that can be told without any effect. None means that it can't."""

from __future__ import annotations

import getpass
import os
import re
import shutil
import subprocess
import tempfile
from functools import lru_cache

from .changes import Changes
from .files import LARGEST_SCRIPT
from .gaps import is_known
from .state import Shell

FILTER_SECONDS = 2
# The system's text tools are run, since they only read. Each maps to the options with which it still only reads.
FILTERS = {
    **dict.fromkeys(("cat", "cut", "expr", "grep", "head", "ls", "rev", "seq", "tr", "wc"), r".*"),
    **dict.fromkeys(("basename", "dirname", "printf", "readlink", "realpath"), r".*"),
    "bc": r"-l",
    "find": r"-(?:i?name|i?path|type|m(?:ax|in)depth|not|o|L|print)",
    "tail": r"-[nc]?\+?\d*",
    "sort": r"-[nrVuhg]+|-[kt].*",
    "sed": r"-[nErse]+",
    "awk": r"-[Fv].*",
}
ACTS_IN_AWK = re.compile(r"system|getline|ENVIRON|rand|time|@|(?<!\|)\|(?!\|)|print[^}]*>|print.*[\"/].*>", re.DOTALL)
OF_THIS_MACHINE = ("/proc", "/sys", "/dev")


def output(command: list[str], stdin: str | None, shell: Shell, changes: Changes) -> str | None:
    program, *arguments = command
    if program == "pwd":
        return (os.path.realpath(shell.folder) if "-P" in arguments and is_known(shell.folder) else shell.folder) + "\n"
    if program == "echo":
        return _echo(arguments)
    if (
        program == "cat"
        and len(arguments) < 2
        and not any(word.startswith(("-", *OF_THIS_MACHINE)) for word in arguments)
    ):
        return changes.read(shell.path(arguments[0])) if arguments else stdin
    if not is_known(*command):
        return None
    if command in (["whoami"], ["id", "-un"]):
        return getpass.getuser() + "\n"
    if command[:-1] in (["which"], ["command", "-v"]):
        found = None if shell.hidden_by else shell.which(command[-1])
        return found and found + "\n"
    if program == "git" and arguments[-2:] == ["rev-parse", "--show-toplevel"]:
        return _checkout(shell.path(arguments[1] if arguments[0] == "-C" else "."))
    if program in FILTERS and _only_reads(command, shell, changes):
        folder = shell.folder if is_known(shell.folder) and os.path.isdir(shell.folder) else None
        if folder is None and program not in ("basename", "dirname", "printf", "seq", "expr"):
            return None
        return _run(tuple(command), stdin if stdin is not None and is_known(stdin) else None, folder)
    return None


def _echo(arguments: list[str]) -> str | None:
    flags = arguments[0] if arguments and re.fullmatch(r"-[neE]+", arguments[0]) else ""
    text = " ".join(arguments[bool(flags) :])
    return None if "e" in flags and "\\" in text else text + ("" if "n" in flags else "\n")


def _checkout(folder: str) -> str | None:
    if not is_known(folder):
        return None
    folder = os.path.realpath(folder)
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)
    return folder + "\n"


def _only_reads(command: list[str], shell: Shell, changes: Changes) -> bool:
    """And only such files as the job will find the same."""
    program, *arguments = command
    if not all(re.fullmatch(FILTERS[program], word, re.DOTALL) for word in arguments if re.match(r"-.", word)):
        return False
    if program == "awk" and any(map(ACTS_IN_AWK.search, arguments)):
        return False
    if program in ("basename", "dirname", "printf", "readlink", "realpath"):
        return True
    paths = [shell.path(word) for word in arguments if word]
    return not any(path.startswith(OF_THIS_MACHINE) or changes.rewrites(path) for path in paths)


@lru_cache(maxsize=4096)
def _run(command: tuple[str, ...], stdin: str | None, folder: str | None) -> str | None:
    """With an unknown `stdin` it gets a descriptor that can't be read, so that it fails if it tries."""
    program = shutil.which(command[0], path=os.defpath)
    if program is None:
        return None
    arguments = ["--sandbox", *command[1:]] if command[0] == "sed" else command[1:]
    with tempfile.TemporaryFile() as given, open(os.devnull, "wb") as unreadable:
        given.write(os.fsencode(stdin or ""))
        given.seek(0)
        with subprocess.Popen(
            ["timeout", str(FILTER_SECONDS), program, *arguments],
            stdin=unreadable if stdin is None else given,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=folder,
        ) as process:
            assert process.stdout
            printed = process.stdout.read(LARGEST_SCRIPT)
    is_whole = process.returncode == 0 and len(printed) < LARGEST_SCRIPT and b"\0" not in printed
    return os.fsdecode(printed) if is_whole else None
