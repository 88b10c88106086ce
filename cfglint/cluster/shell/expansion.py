"""Turns words into arguments, as bash would."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
import shlex
from dataclasses import dataclass, replace
from typing import Callable, Iterable, Iterator

from . import arithmetic
from .braces import with_braces_expanded
from .gaps import is_known, unknown
from .state import Shell
from .tree import Arithmetic, Computed, Node, Parameter, Part, Text, Word

# What a cluster's prolog may set in a job, and so what isn't certain to be unset there.
SET_ON_A_NODE = re.compile(r"^(CUDA|GPU|ROCR|NVIDIA|OMPI|PMIX?)_|SCRATCH|TMP|LOCAL|JOB_?(ID|FS|DIR)|^(USER|HOME|TERM)$")
STAGING_PLACE = re.compile(r"SCRATCH|TMP")
# A substitution that only asks where something is, and that a repeated set-up may therefore run.
ONLY_ASKS = re.compile(
    r'(?:\$\(|[)" ]|dirname |realpath |readlink -f |(?:which|command -v) \w+\b|conda info --base|uname -\w|hostname)+'
)


class BadExpansion(Exception):
    """The shell stops at an expansion, as it does for `${name:?}` or under `set -u`."""


@dataclass(frozen=True)
class Expander:
    """Each callback returns None if only running the script would tell.

    `output_of` gives what a command substitution prints, `has_text` whether a value with a gap is not empty, and
    `set_by_setup` the value of a variable that the script's own lines haven't set.
    """

    shell: Shell
    output_of: Callable[[Node], str | None]
    has_text: Callable[[str], bool | None]
    set_by_setup: Callable[[str], str | None]

    def text(self, word: Word) -> str:
        """As in an assignment: not split, and with no wildcards."""
        return "".join(" ".join(self._values(part)) for part in self._with_roots(self._with_home(word)))

    def spelling(self, word: Word) -> str:
        """A word of bash that gives this text in a repeated set-up, where `module load` has really set variables."""
        return "".join(map(self._spelled, self._with_home(word))) or "''"

    def _spelled(self, part: Part) -> str:
        value, shell = " ".join(self._values(part)), self.shell
        if isinstance(part, Computed) and not is_known(value) and ONLY_ASKS.fullmatch(part.source):
            return f'"{part.source}"'
        if not isinstance(part, Parameter) or not part.name.isidentifier() or part.index or part.prefix:
            return shlex.quote(value)
        items = shell.items(part.name)
        if not is_known(value) and not items and self._is_on_the_node(part.name):
            return shlex.quote(value)  # As it is spelled, for `--path-map`.
        assigned = shell.setup.spelling(part.name, items[0] if items else None)
        if not part.operator:
            return assigned or f'"${{{part.name}}}"'
        if assigned is None and part.operator[-1] in "-+":
            return f"${{{part.name}{part.operator}{self.spelling(part.operand)}}}"
        return shlex.quote(value)

    def pattern(self, word: Word) -> str:
        texts = ((part.quoted, self.text((part,))) for part in word)
        return "".join(glob.escape(text) if quoted else text for quoted, text in texts)

    def fields(self, words: Iterable[Word]) -> list[str]:
        expanded = (each for word in words for each in with_braces_expanded(word))
        return [match for word in expanded for field in self._split(word) for match in self._matches(field)]

    def index(self, name: str, word: Word) -> str:
        """The key or the position that a subscript stands for."""
        text = self.text(word)
        if name in self.shell.associative:
            return text
        number = arithmetic.evaluate(text, self.shell)
        if number is None:
            return unknown(text)
        return str(number if number >= 0 else number + len(self.shell.items(name)))

    def _split(self, word: Word) -> list[list[Text]]:
        fields: list[list[Text]] = [[]]
        for part in self._with_operands(self._with_roots(self._with_home(word))):
            values = self._values(part)
            if isinstance(part, Text) and not part.quoted:
                values = part.text.split(" ")
            elif not part.quoted:
                values = [piece for value in values for piece in self._split_by_ifs(value)]
            for position, value in enumerate(values):
                if position:
                    fields.append([])
                if value or part.quoted:
                    fields[-1].append(Text(value, part.quoted))
        return [field for field in fields if field]

    def _with_operands(self, word: Word) -> Iterator[Part]:
        """Where `${name:-default}` or `${name:+other}` takes its operand, the quotes inside that still count."""
        for part in word:
            if isinstance(part, Parameter) and self._takes_operand(part):
                yield from (Text("", part.quoted), *self._with_operands(self._with_home(part.operand)))
            else:
                yield part

    def _takes_operand(self, part: Parameter) -> bool:
        if part.operator not in (":-", ":+", "+") or part.prefix:
            return False
        return self._is_set(part, self._selected(part)) is (part.operator != ":-")

    def _with_roots(self, word: Word) -> Word:
        """A path that starts at a variable which `module load` or the node may have set is unknown."""
        parts = list(word)
        for position, (part, following) in enumerate(zip(word, word[1:])):
            starts_a_path = isinstance(following, Text) and following.text.startswith("/")
            if starts_a_path and isinstance(part, Parameter) and not part.operator and self._may_be_set(part.name):
                parts[position] = Computed(f"${part.name}", part.quoted)
        return tuple(parts)

    def _may_be_set(self, name: str) -> bool:
        if not name.isidentifier() or name in self.shell.variables or self._items(name):
            return False
        return bool(self.shell.hidden_by or (self.shell.queued and SET_ON_A_NODE.search(name)))

    def _split_by_ifs(self, text: str) -> list[str]:
        separators = self.shell.get("IFS") if self.shell.items("IFS") else " \t\n"
        return re.split(f"[{re.escape(separators)}]+", text) if separators else [text]

    def _matches(self, field: list[Text]) -> list[str]:
        text = "".join(part.text for part in field)
        if not is_known(text) or not any(re.search(r"[*?[]", part.text) for part in field if not part.quoted):
            return [text]
        if not is_known(self.shell.folder):
            return [unknown(text) if re.search(r"[*?]", text) else text]
        start = "" if os.path.isabs(text) else os.path.join(self.shell.folder, "")
        paths = glob.glob(glob.escape(start) + self.pattern(tuple(field)))
        return sorted(path[len(start) :] for path in paths) or [text]

    def _with_home(self, word: Word) -> Word:
        first = word[0] if word else None
        if not isinstance(first, Text) or first.quoted or not first.text.startswith("~"):
            return word
        user, slash, rest = first.text.partition("/")
        home = (user == "~" and self.shell.get("HOME")) or os.path.expanduser(user)
        if not slash:
            return (Text(home, True), *word[1:])
        return (Text(home, True), Text(slash + rest, False), *word[1:])

    def _values(self, part: Part) -> list[str]:
        if isinstance(part, Text):
            return [part.text]
        if isinstance(part, Parameter):
            return self._parameter(part)
        if isinstance(part, Arithmetic):
            number = arithmetic.evaluate(self.text(part.expression), self.shell)
            return [unknown(part.source) if number is None else str(number)]
        output = self.output_of(part.body) if part.body else None
        return [unknown(part.source) if output is None else output]

    def _items(self, name: str) -> list[str]:
        items = self.shell.items(name)
        if items or name in self.shell.variables or not name.isidentifier():
            return items
        value = self.set_by_setup(name)
        return [] if value is None else [value]

    def _is_on_the_node(self, name: str) -> bool:
        """Whether an unset variable has the name of a folder that a prolog makes for the job."""
        return self.shell.queued and name not in self.shell.variables and bool(STAGING_PLACE.search(name))

    def _selected(self, part: Parameter) -> list[str]:
        items = self._items(part.name)
        if not items and not part.operator and self._is_on_the_node(part.name):
            return [unknown(f"${part.name}")]
        if _whole(part):
            return items
        if part.index is None:
            return items[:1]
        index, indices = self.index(part.name, part.index), self.shell.indices(part.name)
        earlier = items[: indices.index(index)] if index in indices else items
        # A gap may stand for any number of items, unless each was assigned by its index.
        if not is_known(index, *indices) or (part.name not in self.shell.keys and not is_known(*earlier)):
            return [unknown(part.source)]
        return items[len(earlier) :][:1]

    def _parameter(self, part: Parameter) -> list[str]:
        if self.shell.is_dash and (part.index or part.operator == ":" or part.operator[:1] in ("/", "^", ",")):
            raise BadExpansion(f"sh is dash here, for which {part.source} is a bad substitution; use bash")
        items, whole = self._selected(part), _whole(part)
        if part.prefix and not is_known(*items):
            return [unknown(part.source)]
        if part.prefix == "#":
            return [str(len(items) if whole else len("".join(items)))]
        if part.prefix and not whole:
            return self._parameter(replace(part, name="".join(items), index=None, prefix=""))
        if part.prefix:
            items = self.shell.indices(part.name)
        if not items and not whole and "u" in self.shell.options and part.operator[-1:] not in ("-", "=", "+", "?"):
            return self._unset(part, "unbound variable")
        values = self._operate(part, items, bool(whole)) if part.operator else items
        return values if whole == "@" else [" ".join(values)]

    def _unset(self, part: Parameter, message: str) -> list[str]:
        if self._may_be_set(part.name) or (self.shell.setup.has_commands and part.name.isidentifier()):
            return [unknown(part.source) if part.operator else ""]
        raise BadExpansion(f"${part.name}: {message}")

    def _operate(self, part: Parameter, items: list[str], is_list: bool) -> list[str]:
        if part.operator[-1] in "-=?+":
            return self._default(part, items)
        if part.operator == ":":
            if is_list:
                return self._slice(part, self.shell.arguments if part.name in ("@", "*") else items)
            return ["".join(self._slice(part, list("".join(items)))) if is_known(*items) else unknown(part.source)]
        pattern = self.pattern(part.operand)
        if not is_known(pattern, *items):
            return [unknown(part.source)]
        if part.operator[0] == "/":
            return [_replaced(item, part.operator, pattern, self.text(part.operand)) for item in items]
        if part.operator[0] in "^,":
            return [_recased(item, part.operator) for item in items]
        return [_trimmed(item, part.operator, pattern) for item in items]

    def _is_set(self, part: Parameter, items: list[str]) -> bool | None:
        if not is_known(*items):
            return self.has_text(" ".join(items)) if part.operator[-1] == "+" else True
        return any(items) if part.operator[0] == ":" else bool(items)

    def _default(self, part: Parameter, items: list[str]) -> list[str]:
        is_set = self._is_set(part, items)
        if is_set is None:
            return [unknown(part.source)]
        if part.operator[-1] == "+":
            return [self.text(part.operand)] if is_set else []
        if is_set:
            return items
        default = self.text(part.operand)
        if part.operator[-1] == "?":
            return self._unset(part, default or "parameter null or not set")
        if part.operator[-1] == "=":
            self.shell.assign(part.name, [default])
        return [default]

    def _slice(self, part: Parameter, items: list[str]) -> list[str]:
        start, *length = (arithmetic.evaluate(number, self.shell) for number in self.text(part.operand).split(":"))
        if start is None or None in length:
            return [unknown(part.source)]
        return items[start:][: length[0]] if length else items[start:]


def _whole(part: Parameter) -> str:
    """The `@` or `*` by which a parameter stands for all of its values; else empty."""
    first = part.index[0] if part.index else None
    symbol = first.text if isinstance(first, Text) else part.name
    return symbol if symbol in ("@", "*") else ""


def _trimmed(value: str, operator: str, pattern: str) -> str:
    """`${value#pattern}`, `##`, `%` and `%%`."""
    cuts = range(len(value) + 1)
    in_order = cuts if operator in ("#", "%%") else reversed(cuts)
    for cut in in_order:
        removed, kept = (value[:cut], value[cut:]) if operator[0] == "#" else (value[cut:], value[:cut])
        if fnmatch.fnmatchcase(removed, pattern):
            return kept
    return value


def _recased(value: str, operator: str) -> str:
    """`${value^}`, `^^`, `,` and `,,`."""
    end = len(value) if len(operator) == 2 else 1
    return (value[:end].upper() if operator[0] == "^" else value[:end].lower()) + value[end:]


def _replaced(value: str, operator: str, pattern: str, text: str) -> str:
    """`${value/old/new}`, `//`, `/#` and `/%`. The operand comes both as a pattern and as text."""
    old, new = pattern.partition("/")[0], text.partition("/")[2]
    if not old or "[" in old or "&" in new:
        return unknown(f"{value}/{text}")
    wild = "".join({"*": ".*", "?": "."}.get(letter, re.escape(letter)) for letter in old)
    anchored = {"/#": f"^{wild}", "/%": f"{wild}$"}.get(operator, wild)
    return re.sub(anchored, lambda match: new, value, count=0 if operator == "//" else 1)
