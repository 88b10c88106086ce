"""The files that a script reads, and those that it has changed by some point."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from .gaps import is_known, shown

LARGEST_SCRIPT = 1 << 20
COPYING = ("cp", "mv", "ln", "rsync", "scp", "install")
REWRITING_A_CHECKOUT = ("checkout", "switch", "pull", "apply", "am", "reset", "restore", "stash", "merge", "rebase")
PIP_VALUED = r"-[reifct]|--(?:requirement|editable|index-url|extra-index-url|find-links|target|cache-dir|no-binary)"
# The option after which each of these names what it makes. Without it, that is somewhere in the current folder.
FETCHING = {
    "tar": "-C|--directory",
    "unzip": "-d",
    "wget": "-O|-P|--output-document|--directory-prefix",
    "gdown": "-O|--output",
}


def read_script(file: str) -> str | None:
    """A regular file's text, or None if there is no such file or it is a binary."""
    if not is_known(file) or not os.path.isfile(file):
        return None
    try:
        with open(file, "rb") as stream:
            content = stream.read(LARGEST_SCRIPT)
    except OSError:
        return None
    return None if b"\0" in content else os.fsdecode(content)


def is_inside(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def _real(path: str) -> str:
    return os.path.realpath(shown(path))


@dataclass
class Changes:
    """The paths are absolute, and may have gaps.

    Attributes:
        files: those that are written, replaced or removed.
        checkouts: the folders in which any file may be rewritten.
        filled: the folders in which new files may appear.
        installs: the packages that pip installs; an empty name for one that can't be told.
    """

    files: list[str] = field(default_factory=list)
    checkouts: list[str] = field(default_factory=list)
    filled: list[str] = field(default_factory=list)
    installs: list[str] = field(default_factory=list)
    makes_environments: bool = False

    def rewrites(self, path: str) -> bool:
        real = _real(path)
        return real in map(_real, self.files) or any(is_inside(real, _real(folder)) for folder in self.checkouts)

    def may_make(self, path: str) -> bool:
        return any(is_inside(_real(path), _real(place)) for place in (*self.files, *self.checkouts, *self.filled))

    def note(self, command: list[str], folder: str) -> None:
        """Add what a command plainly changes, when it runs in `folder`."""
        program, arguments = os.path.basename(command[0]), command[1:]
        operands = [os.path.join(folder, word) for word in arguments if word and not word.startswith("-")]
        edits = program in ("sed", "perl") and any(re.match(r"-[A-Za-z]{0,3}i|--in-place", word) for word in arguments)
        if (made := _value_of(r"-o|--out[\w-]*|--dump[\w-]*", arguments)).endswith(".py"):
            self.files.append(os.path.join(folder, made))
        if re.search(r"(?:^| )(?:\S*/)?(?:pip3?|mim) install ", " ".join(command)):
            self.installs += (
                _requirements(command[command.index("install") + 1 :], folder) if "install" in command else []
            )
        elif re.search(r"(?:^| )(?:virtualenv|-m venv|uv venv) ", " ".join(command)):
            self.filled += operands[-1:]
        elif edits or program in ("tee", "truncate", "rm"):
            self.files += operands
        elif program in COPYING and operands:
            *sources, target = operands
            self.files += [os.path.join(target, os.path.basename(source.rstrip("/"))) for source in sources]
            self.files += sources if program == "mv" else []
            is_folder = is_known(target) and os.path.isdir(target)
            if not is_folder:
                self.files.append(target)
            elif any(source.endswith(("/", "/.")) or not is_known(source) for source in sources):
                self.filled.append(target)
        elif program == "patch" or (program == "git" and _rewrites_checkout(arguments)):
            self.checkouts.append(os.path.join(folder, _value_of("-C", arguments)))
        elif program == "git" and "clone" in arguments:
            self.filled.append(os.path.join(folder, re.sub(r"^.*[:@].*/|\.git$", "", arguments[-1])))
        elif program == "curl" and (output := _value_of(r"-\w*o|--output", arguments)):
            self.files.append(os.path.join(folder, output))
        elif program in FETCHING and (program != "tar" or re.match(r"-?\w*x|--extract", "".join(arguments[:1]))):
            self.filled.append(os.path.join(folder, _value_of(FETCHING[program], arguments)))

    def note_code(self, code: str, folder: str) -> None:
        """Add the files that a piece of Python names, if it writes any."""
        if re.search(r"\.(?:write\w*|dump)\(", code):
            self.files += [os.path.join(folder, name) for name in re.findall(r"""['"]([\w./-]+\.\w+)['"]""", code)]


def _requirements(arguments: list[str], folder: str) -> list[str]:
    """The names of the packages after `pip install`."""
    listed = read_script(os.path.join(folder, _value_of("-r|--requirement", arguments))) or ""
    words = [word for before, word in zip(["", *arguments], arguments) if not re.fullmatch(PIP_VALUED, before)]
    entries = [*words, *(line.strip() for line in listed.splitlines())]
    names = (re.fullmatch(r"([A-Za-z][\w-]*)(?:[ \[<>=~!][^;]*)?", entry) for entry in entries)
    return ["", *(name[1] for name in names if name)]


def _rewrites_checkout(arguments: list[str]) -> bool:
    only_looks_or_names = {"-b", "-c", "list", "show"} & set(arguments)
    return any(word in REWRITING_A_CHECKOUT for word in arguments[:3]) and not only_looks_or_names


def _value_of(option: str, arguments: list[str]) -> str:
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return next((value for name, value in zip(words, words[1:]) if re.fullmatch(option, name)), "")
