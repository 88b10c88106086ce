"""Follows a script's commands and variables, and hands over each program that it may run."""

from __future__ import annotations

import shlex
from abc import abstractmethod
from typing import Callable

from . import builtins, conditions
from .changes import Changes
from .conditions import Questions
from .flow import Flow, Leave, Status
from .gaps import is_known, shown, unknown
from .output import output
from .parser import DECLARATIONS, parse
from .state import Shell
from .tree import Assignment, Output, Simple, Word
from .words import ShellSyntaxError

MOST_COMMANDS = 20_000
DEEPEST_CALL = 20
SUCCEEDING = ("true", ":", "echo", "printf", "mkdir", "cp", "rsync", "tar", "unzip", "ln", "pwd", "trap", "alias")
TESTS = ("test", "[", "[[")


class Reader(Flow):
    """`changes` holds what the script has done to files so far."""

    def __init__(self, shell: Shell, questions: Questions | None = None) -> None:
        super().__init__(shell, questions or Questions())
        self.changes = Changes()
        self._file = ""
        self._open: list[tuple[str, bool]] = []
        self._locals: list[dict[str, list[str]]] = []
        self._words: list[Word] = []
        self._echoed: tuple[int, str] = (0, "")
        self._commands = 0

    @abstractmethod
    def execute(self, command: list[str], stdin: str | None) -> Status:
        """Handle a command that is no function or builtin."""

    @abstractmethod
    def source(self, file: str, arguments: list[str]) -> None:
        """Handle `source`."""

    @abstractmethod
    def doubt(self, why: str) -> None:
        """Note that part of the script could not be followed."""

    def output(self, command: list[str], stdin: str | None) -> str | None:
        """What a command prints, if that can be told."""
        return output(command, stdin, self.shell, self.changes)

    def spelled(self, command: list[str]) -> str:
        """The present command as a line for a repeated set-up, whose own variables may fill its gaps."""
        if is_known(*command) or len(command) != len(self._words):
            return shlex.join(command)
        return " ".join(map(self._expand.spelling, self._words))

    def read(self, text: str, name: str) -> None:
        """Follow a script in the present shell. One that starts itself again is read once."""
        if (text, self.shell.queued) in self._open:
            return
        outer = self._file, self.place, self.open_branches
        self._file = name
        self._open.append((text, self.shell.queued))
        try:
            tree = parse(text)
            self._call(lambda: self._run(tree))
        except ShellSyntaxError as error:
            self.doubt(f"{name} can't be read: {error}")
        finally:
            self._file, self.place, self.open_branches = outer
            self._open.pop()

    def read_to_exit(self, text: str, name: str) -> str | None:
        """Follow a script as a program of its own. Returns why it fails, if every path through it does."""
        outer, self.is_tested = self.is_tested, False
        try:
            self.read(text, name)
        except Leave:
            failures = [ending.failure for ending in self._left]
            return failures[-1] if failures and all(failures) else None
        finally:
            self.is_tested = outer
        return None

    def with_arguments(self, arguments: list[str], body: Callable[[], Status]) -> Status:
        outer = self.shell.arguments
        self.shell.arguments = [outer[0], *arguments]
        status = body()
        self.shell.arguments = outer
        return status

    def _call(self, body: Callable[[], Status]) -> Status:
        if len(self._locals) > DEEPEST_CALL:
            raise ShellSyntaxError("its calls are nested too deeply")
        self._locals.append({})
        try:
            return self._resuming("return", body)
        finally:
            self.shell.variables.update(self._locals.pop())

    def _simple(self, node: Simple) -> Status:
        self._commands += 1
        if self._commands > MOST_COMMANDS:
            raise ShellSyntaxError(f"it runs over {MOST_COMMANDS:,} commands")
        self.place, self._substituted, expand = f"{self._file}:{node.line}", True, self._expand
        command = expand.fields(node.words[:1])
        command += map(expand.text, node.words[1:]) if command == ["[["] else expand.fields(node.words[1:])
        status = self._redirected(node, lambda: self._assigning(command, node))
        if status is None and self.is_tested:
            is_the_same_anywhere = not set(command[:1]).isdisjoint(TESTS) and unknown("$?") not in command
            status = self.questions.holds("condition", f"{'' if is_the_same_anywhere else self.place} {command}")
        self.shell.variables["?"] = ["0" if status else unknown("$?")]
        return status

    def _redirected(self, node: Simple, body: Callable[[], Status]) -> Status:
        if node.stdin is None and node.input is None:
            return self._writing(node.outputs, body)
        if node.stdin is None:
            text = self.changes.read(self.shell.path(self._expand.text(node.input or ())))
        else:
            text = self._expand.text(node.stdin)
        with self._reading(text):
            return self._writing(node.outputs, body)

    def _writing(self, outputs: list[Output], body: Callable[[], Status]) -> Status:
        """Keep what goes to a file, where that is known, since the script may run the file later."""
        targets = [(self.shell.path(self._expand.text(output.file)), output) for output in outputs]
        files = {path: output for path, output in targets if not path.startswith("/dev/")}
        stdout = next((path for path, output in files.items() if output.is_stdout), None)
        before = self.changes.read(stdout) if stdout and files[stdout].appends else ""
        for path in files:
            self.changes.write(path)
        if stdout is None:
            return body()
        status, printed = self._capturing(body)
        if before is not None and printed is not None and not self.open_branches:
            self.changes.write(stdout, before + printed)
        return status

    def _assigning(self, command: list[str], node: Simple) -> Status:
        if not command or command[0] in DECLARATIONS:
            self._declare(command, node.assignments)
            return True if command else self._substituted
        names = [assignment.name for assignment in node.assignments]
        before = self.shell.copy() if names else self.shell
        self._declare(["export"], node.assignments)
        self._words = node.words
        status = self._dispatch(command)
        for name in names:
            self.shell.variables[name] = before.items(name)
            self.shell.setup = self.shell.setup.restoring(name, before.setup)
        self.shell.exported -= set(names) - before.exported
        return status

    def _declare(self, command: list[str], assignments: list[Assignment]) -> None:
        flags = "".join(word for word in command[1:] if word.startswith("-"))
        plain = [word.partition("=") for word in command[1:] if not word.startswith("-")]
        names = [*(name for name, _, _ in plain), *(assignment.name for assignment in assignments)]
        if command[:1] == ["local"]:
            self._locals[-1] = {**{name: self.shell.items(name) for name in names}, **self._locals[-1]}
        if "A" in flags:
            self.shell.associative |= set(names)
        self.shell.variables.update({name: [value] for name, equals, value in plain if equals})
        for assignment in assignments:
            builtins.assign(assignment, self.shell, self._expand)
        if command[:1] == ["export"] or "x" in flags or "a" in self.shell.options:
            self.shell.exported.update(names)

    def _dispatch(self, command: list[str]) -> Status:
        program, *arguments = command
        if program in self._functions:
            return self.with_arguments(arguments, lambda: self._call(lambda: self._run(self._functions[program])))
        if program in ("exit", "return", "break", "continue"):
            self._end_path(program, "".join(arguments[:1]))
        if program in TESTS:
            operands = arguments[:-1] if program == "[" else arguments
            return conditions.test(operands, self.shell, self.questions, program == "[[")
        if program in builtins.READING:
            return builtins.read(command, self._input, self.shell)
        if program in ("let", "getopts"):
            return (builtins.let if program == "let" else builtins.getopts)(arguments, self.shell)
        if program == "source" and self.shell.is_dash:
            return False
        if program in ("source", ".") and arguments:
            self.source(arguments[0], arguments[1:])
        elif program == "eval":
            self.read(" ".join(arguments), self.place)
        elif command[:2] == ["printf", "-v"] and len(command) > 2:
            printed = self.output(["printf", *command[3:]], "")
            self.shell.assign(command[2], [unknown(f"${command[2]}") if printed is None else printed])
        elif not builtins.change_state(command, self.shell):
            return self._program(command)
        return True

    def _end_path(self, keyword: str, code: str) -> None:
        status = code == "0" if code.isdecimal() else None
        if keyword != "exit" or status is not False:
            self._leave(keyword, status)
        when, message = self._echoed
        said = f", after `{message}`" if message and self._commands - when <= 2 else ""
        self._leave(keyword, status, f"{self.place} exits with {code}{said}")

    def _program(self, command: list[str]) -> Status:
        stdin = None if self._input is None else "".join(self._input)
        if self._printed is not None:
            self._print(self.output(command, stdin))
        if command[0] == "echo":
            self._echoed = self._commands, shown(" ".join(command[1:]))
        self.changes.note(command, self.shell)
        if command[0] in (*SUCCEEDING, "false"):
            return command[0] != "false"
        return self.execute(command, stdin)
