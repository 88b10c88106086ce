"""The builtins that change the shell's folder, arguments, options or variables."""

from __future__ import annotations

import re
import shlex

from . import arithmetic
from .expansion import Expander
from .gaps import is_known, unknown
from .state import Shell
from .tree import Assignment
from .words import NAME

LONG_OPTIONS = {"allexport": "a", "errexit": "e", "nounset": "u"}
READING = ("read", "mapfile", "readarray")


def change_state(command: list[str], shell: Shell) -> bool:
    """Apply a builtin that always succeeds. False if the command is none of those."""
    program, *arguments = command
    operands = [word for word in arguments if not re.fullmatch(r"[-+]\w+|--", word)]
    if program in ("cd", "pushd", "popd"):
        _change_folder(program, operands[0] if operands else shell.get("HOME"), shell)
    elif program == "unset":
        shell.variables.update({name: [] for name in operands})
    elif program == "shift":
        count = operands[0] if operands else "1"
        shell.arguments = [shell.arguments[0], *(shell.arguments[1 + int(count) :] if count.isdecimal() else [count])]
    elif program == "set":
        set_options(arguments, shell)
    else:
        return False
    return True


def _change_folder(program: str, target: str, shell: Shell) -> None:
    stack = shell.items("DIRSTACK")
    if program == "popd":
        target, shell.variables["DIRSTACK"] = "".join(stack[:1]), stack[1:]
    elif program == "pushd":
        shell.variables["DIRSTACK"] = [shell.folder, *stack]
    target = shell.get("OLDPWD") if target == "-" else target
    shell.variables["OLDPWD"] = [shell.folder]
    shell.enter(target)


def set_options(arguments: list[str], shell: Shell) -> None:
    """`set`: its options, and then any new positional parameters."""
    rest = list(arguments)
    while rest and re.fullmatch(r"[-+]\w+", rest[0]):
        flags = rest.pop(0)
        letters = set(flags[1:] + (LONG_OPTIONS.get(rest.pop(0), "") if "o" in flags and rest else ""))
        shell.options = shell.options | letters if flags[0] == "-" else shell.options - letters
    if rest:
        shell.arguments = [shell.arguments[0], *rest[rest[0] == "--" :]]


def assign(assignment: Assignment, shell: Shell, expand: Expander) -> None:
    name, value = assignment.name, assignment.value
    if isinstance(value, list):
        items = [(index, [expand.text(word)] if index else expand.fields([word])) for index, word in value]
        if not assignment.appends:
            shell.assign(name, [])
        for index, values in items:
            if index:
                shell.assign_item(name, expand.index(name, index), values[0])
            else:
                shell.assign(name, [*shell.items(name), *values])
        return
    text = expand.text(value)
    if assignment.index:
        key = expand.index(name, assignment.index)
        old = dict(zip(shell.indices(name), shell.items(name))).get(key, "")
        shell.assign_item(name, key, old + text if assignment.appends else text)
        return
    word = expand.spelling(value)
    if assignment.appends:
        text, word = shell.get(name) + text, spelling_of(name, shell) + word
    shell.setup = shell.setup.assigning(name, text, word)
    shell.assign(name, [text])


def spelling_of(name: str, shell: Shell) -> str:
    """A word of bash that gives a variable's present value in a repeated set-up."""
    return shell.setup.spelling(name, shell.get(name) if shell.items(name) else None) or f'"${{{name}}}"'


def prepend_to_path(folder: str, shell: Shell) -> None:
    value = f"{folder}:{shell.get('PATH')}"
    shell.setup = shell.setup.assigning("PATH", value, f"{shlex.quote(folder)}:{spelling_of('PATH', shell)}")
    shell.export("PATH", value)


def remove_from_path(folder: str, shell: Shell) -> None:
    escaped = re.sub(r"(\W)", r"\\\1", f"{folder}:")
    value, word = shell.get("PATH").replace(f"{folder}:", "", 1), f"${{PATH/{escaped}/}}"
    shell.setup = shell.setup.caught_up(shell.environment, shell.folder).assigning("PATH", value, word)
    shell.export("PATH", value)


def let(expressions: list[str], shell: Shell) -> bool | None:
    values = [arithmetic.evaluate(expression, shell) for expression in expressions]
    return None if not values or values[-1] is None else values[-1] != 0


def read(command: list[str], lines: list[str] | None, shell: Shell) -> bool | None:
    """`read` and `mapfile`, which take from `lines` what they have read."""
    flags = "".join(word[1:] for word in command[1:] if word.startswith("-"))
    names = [word for word in command[1:] if re.fullmatch(NAME, word)] or ["REPLY"]
    separators = shell.get("IFS") if shell.items("IFS") else " \t"
    if lines is None or set(flags) - set("rat") or not is_known(separators):
        for name in names:
            shell.assign(name, [unknown(f"${name}")])
        return None
    if command[0] != "read":
        shell.assign(names[0], [line.rstrip("\n") for line in lines])
        lines.clear()
        return True
    line = lines.pop(0) if lines else ""
    blanks = "".join(set(separators) & set(" \t"))
    text = line.rstrip("\n").strip(blanks)
    between = f"[{re.escape(separators)}]{'+' if blanks else ''}" if separators else "(?!)"
    if "a" in flags:
        shell.assign(names[0], re.split(between, text) if text else [])
    else:
        values = re.split(between, text, maxsplit=len(names) - 1) if len(names) > 1 else [text]
        for name, value in zip(names, values + [""] * len(names)):
            shell.assign(name, [value])
    return line.endswith("\n")


def getopts(arguments: list[str], shell: Shell) -> bool | None:
    """Options that are joined, as in `-ab`, are left unknown."""
    letters, name, *words = [*arguments, "", ""][: max(2, len(arguments))]
    position = shell.get("OPTIND") or "1"
    rest = (words or shell.arguments[1:])[int(position) - 1 :] if position.isdecimal() else [position]
    if is_known(*rest[:1]) and (not rest or not re.match(r"-.", rest[0]) or rest[0] == "--"):
        shell.assign("OPTIND", [str(int(position) + (rest[:1] == ["--"]))])
        return False
    letter, joined = rest[0][1:2], rest[0][2:]
    takes_value = f"{letter}:" in letters
    if not is_known(rest[0]) or (joined and not takes_value):
        for changed in (name, "OPTARG", "OPTIND"):
            shell.assign(changed, [unknown(f"${changed}")])
        return None
    following = rest[1:2] if takes_value and not joined else []
    is_valid = letter in letters and (not takes_value or bool(joined or following))
    shell.assign(name, [letter if is_valid else "?"])
    shell.assign("OPTARG", following or [joined])
    shell.assign("OPTIND", [str(int(position) + 1 + len(following))])
    return True
