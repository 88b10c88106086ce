"""What a script has done to files and packages by some point."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from .files import is_inside, read_script
from .gaps import GAP, is_known, shown
from .state import Shell

COPYING = ("cp", "mv", "ln", "rsync", "scp", "install")
COPY_VALUED = r"-[em]|--(?:exclude|include|exclude-from|filter)"
PIP_VALUED = r"-[reifct]|--(?:requirement|editable|index-url|extra-index-url|find-links|target|cache-dir|no-binary)"
REWRITING_A_CHECKOUT = ("checkout", "switch", "pull", "apply", "am", "reset", "restore", "stash", "merge", "rebase")
# The option after which each of these names what it makes. Without it, that is somewhere in the current folder.
FETCHING = {
    "tar": "-C|--directory",
    "unzip": "-d",
    "wget": "-O|-P|--output-document|--directory-prefix",
    "gdown": "-O|--output",
}


def _real(path: str) -> str:
    return os.path.realpath(shown(path))


@dataclass
class Changes:
    """The paths are absolute, and may have gaps.

    Attributes:
        files: those that are written, replaced or removed.
        contents: the text of those of them for which it is known.
        checkouts: the folders in which any file may be rewritten.
        filled: the folders in which new files may appear.
        folders: those that are made.
        installs: the packages that pip installs; an empty name for one that can't be told.
        runs_code: it has run a Python script, which may have written anything.
    """

    files: list[str] = field(default_factory=list)
    contents: dict[str, str] = field(default_factory=dict)
    checkouts: list[str] = field(default_factory=list)
    filled: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    installs: list[str] = field(default_factory=list)
    makes_environments: bool = False
    sets_modes: bool = False
    runs_code: bool = False

    def rewrites(self, path: str) -> bool:
        real = _real(path)
        return real in map(_real, self.files) or any(is_inside(real, _real(folder)) for folder in self.checkouts)

    def may_make(self, path: str) -> bool:
        return any(is_inside(_real(path), _real(place)) for place in (*self.files, *self.checkouts, *self.filled))

    def read(self, path: str) -> str | None:
        """A file's text as the script will find it, if that can be told."""
        return self.contents.get(path) if self.rewrites(path) else read_script(path)

    def write(self, path: str, text: str | None = None) -> None:
        if path not in self.files:
            self.files.append(path)
        self.contents.pop(path, None)
        if text is not None:
            self.contents[path] = text

    def note(self, command: list[str], shell: Shell) -> None:
        """Add what a command plainly changes. A copy that is yet to be made goes in `shell.mounts`."""
        program, arguments, line = os.path.basename(command[0]), command[1:], " ".join(command)
        operands = [shell.path(word) for word in _operands(arguments, "")]
        edits = program in ("sed", "perl") and any(re.match(r"-[A-Za-z]{0,3}i|--in-place", word) for word in arguments)
        if (made := _value_of(r"-o|--out[\w-]*|--dump[\w-]*", arguments)).endswith(".py"):
            self.write(shell.path(made))
        if "install" in command and re.search(r"(?:^| |/)(?:pip3?|mim) install ", line):
            self.installs += _requirements(command[command.index("install") + 1 :], shell)
        elif re.search(r"(?:^| )(?:virtualenv|-m venv|uv venv) ", line):
            self.filled += operands[-1:]
        elif edits or program in ("tee", "truncate", "rm"):
            for file in operands:
                self.write(file)
        elif program == "chmod":
            self.sets_modes = True
        elif program == "mkdir":
            self.folders += operands
        elif program in COPYING:
            self._copy(program, _operands(arguments, COPY_VALUED), shell)
        elif program == "patch" or (program == "git" and _rewrites_checkout(arguments)):
            self.checkouts.append(shell.path(_value_of("-C", arguments)))
        elif program == "git" and "clone" in arguments:
            self.filled.append(shell.path(re.sub(r"^.*[:@].*/|\.git$", "", arguments[-1])))
        elif program == "curl" and (output := _value_of(r"-\w*o|--output", arguments)):
            self.write(shell.path(output))
        elif program in FETCHING and (program != "tar" or re.match(r"-?\w*x|--extract", "".join(arguments[:1]))):
            self.filled.append(shell.path(_value_of(FETCHING[program], arguments)))

    def _copy(self, program: str, words: list[str], shell: Shell) -> None:
        if len(words) < 2:
            return
        *names, last = words
        target = shell.path(last)
        is_folder = (
            len(names) > 1
            or last.endswith(("/", "/.", GAP))
            or target in self.folders
            or (is_known(target) and os.path.isdir(target))
        )
        for name in names:
            source = shell.path(name)
            is_contents = name.endswith("/.") or name == "." or (program == "rsync" and name.endswith("/"))
            goes_inside = is_folder or (program == "rsync" and os.path.isdir(shown(source)))
            copy = os.path.join(target, os.path.basename(source)) if goes_inside and not is_contents else target
            self._note_copy(source, copy, shell, keeps_source=program != "mv")

    def _note_copy(self, source: str, copy: str, shell: Shell, keeps_source: bool) -> None:
        is_whole = is_known(source) and os.path.exists(source) and not self.may_make(source)
        if is_known(source, copy) and _real(source) == _real(copy):
            return
        if is_whole and not os.path.exists(shown(copy)) and not self.may_make(copy) and keeps_source:
            shell.mounts = {**shell.mounts, copy: source}
        elif os.path.isdir(shown(copy)):
            self.filled.append(copy)
        else:
            self.write(copy)
        if not keeps_source:
            self.write(source)

    def note_code(self, code: str, shell: Shell) -> None:
        """Add the files that a piece of Python names, if it writes any."""
        if re.search(r"\.(?:write\w*|dump)\(", code):
            for name in re.findall(r"""['"]([\w./-]+\.\w+)['"]""", code):
                self.write(shell.path(name))


def _operands(arguments: list[str], valued: str) -> list[str]:
    """The words that are neither options nor the values of those that match `valued`."""
    pairs = zip(["-", *arguments], arguments)
    return [word for before, word in pairs if word and not word.startswith("-") and not re.fullmatch(valued, before)]


def _requirements(arguments: list[str], shell: Shell) -> list[str]:
    """The names of the packages after `pip install`."""
    listed = read_script(shell.path(_value_of("-r|--requirement", arguments))) or ""
    entries = [*_operands(arguments, PIP_VALUED), *(line.strip() for line in listed.splitlines())]
    names = (re.fullmatch(r"([A-Za-z][\w-]*)(?:[ \[<>=~!][^;]*)?", entry) for entry in entries)
    return ["", *(name[1] for name in names if name)]


def _rewrites_checkout(arguments: list[str]) -> bool:
    only_looks_or_names = {"-b", "-c", "list", "show"} & set(arguments)
    return any(word in REWRITING_A_CHECKOUT for word in arguments[:3]) and not only_looks_or_names


def _value_of(option: str, arguments: list[str]) -> str:
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return next((value for name, value in zip(words, words[1:]) if re.fullmatch(option, name)), "")
