"""Splits the options off the front of a command, as getopt_long does. It accepts those it doesn't know."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Mapping, Sequence


@dataclass(frozen=True)
class Grammar:
    """An option takes a value unless it is a flag, or isn't listed here and has another option after it.

    Attributes:
        flags: those that take none, or only one that is joined on.
        valued: the others that are worth knowing by name, so that they can be abbreviated.
        short: the long name for each letter. Any other letter is a flag.
        joined: the letters of flags that take the rest of their word as a value.
        aliases: the usual name of each option that has another.
        last: those after which the command's own arguments start, as with Python's `-m`.
    """

    flags: Sequence[str] = ()
    valued: Sequence[str] = ()
    short: Mapping[str, str] = field(default_factory=dict)
    joined: str = ""
    aliases: Mapping[str, str] = field(default_factory=dict)
    last: Sequence[str] = ()

    def parse(self, words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
        """The last value of each option, by long name, and the words after the options, which may start with `--`."""
        options, rest = self.parse_each(words)
        return dict(options), rest

    def parse_each(self, words: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
        """As `parse`, but with every use of an option that is repeated."""
        options: list[tuple[str, str]] = []
        rest = list(words)
        while rest and rest[0].startswith("-") and rest[0] not in ("-", "--"):
            word = rest.pop(0)
            for name, value in self._long(word[2:]) if word[1] == "-" else self._letters(word[1:]):
                is_unknown = name not in self.valued and name not in self.short.values()
                if value is None and is_unknown and re.match(r"--?[A-Za-z]", "".join(rest[:1])):
                    value = ""
                elif value is None:
                    value = rest.pop(0) if rest else ""
                options.append((name, value))
            if options[-1][0] in self.last:
                break
        return options, rest

    def _long(self, word: str) -> list[tuple[str, str | None]]:
        given, equals, value = word.partition("=")
        given = given.replace("_", "-")
        meant = [name for name in (*self.flags, *self.valued, *self.aliases) if name.startswith(given)]
        name = meant[0] if len(meant) == 1 else given
        name = self.aliases.get(name, name)
        return [(name, value if equals or name in self.flags else None)]

    def _letters(self, word: str) -> list[tuple[str, str | None]]:
        found: list[tuple[str, str | None]] = []
        for position, letter in enumerate(word, 1):
            name = self.short.get(letter, letter)
            if letter in self.joined:
                return [*found, (name, word[position:])]
            if letter in self.short and name not in self.flags:
                return [*found, (name, word[position:] or None)]
            found.append((name, ""))
        return found


def operands(rest: Sequence[str]) -> list[str]:
    """What `Grammar.parse` left, without the `--` that ended the options."""
    return list(rest[1:] if rest[:1] == ["--"] else rest)
