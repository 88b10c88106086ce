"""Parses the commands of a bash or POSIX shell script."""

from __future__ import annotations

import re

from .tree import (
    Assignment,
    Block,
    Case,
    Chain,
    Computed,
    For,
    Function,
    If,
    Node,
    Not,
    Output,
    Parameter,
    Pipeline,
    Redirected,
    Simple,
    Text,
    While,
    Word,
)
from .words import NAME, ShellSyntaxError, WordParser

BLANKS = r"(?:[ \t]|\\\n)*(?:#[^\n]*)?"
TOKEN_END = r"(?![^ \t\n;&|<>()])"
DECLARATIONS = ("export", "local", "declare", "typeset", "readonly")
ALL_ARGUMENTS: Word = (Parameter("$@", True, "@"),)


def parse(text: str) -> Node:
    """Raises ShellSyntaxError."""
    try:
        return Parser(text).commands_until()
    except RecursionError:
        raise ShellSyntaxError("it is nested too deeply") from None


def _token(*tokens: str) -> str:
    return "|".join(re.escape(token) + ("" if token[0] in ");" else TOKEN_END) for token in tokens)


class Parser(WordParser):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._here_documents: list[tuple[Simple, str, bool, bool]] = []

    def commands_until(self, *ends: str) -> Node:
        nodes: list[Node] = []
        while True:
            self._skip_lines()
            if self.position == len(self.text) or (ends and self.peek(_token(*ends))):
                return Block(nodes)
            node = self._chain()
            nodes.append(Block([node], subshell=True) if self.take("&") else node)
            self.take(r";(?![;&])")

    def _body(self, end: str) -> Node:
        body = self.commands_until(end)
        self.expect(_token(end), f"`{end}`")
        return body

    def _skip_lines(self) -> None:
        while self.take(BLANKS) and self.take(r"\n"):
            waiting, self._here_documents = self._here_documents, []
            for command, delimiter, expands, strips_tabs in waiting:
                tabs = r"\t*" if strips_tabs else ""
                body = self.expect(rf"((?:[^\n]*\n)*?){tabs}{re.escape(delimiter)}(?:\n|\Z)", delimiter)[1]
                body = re.sub(f"(?m)^{tabs}", "", body)
                command.stdin = Parser(body).word("", quoted=True) if expands else (Text(body, True),)

    def _chain(self) -> Node:
        links = [("&&", self._pipeline())]
        while operator := self.take(r"&&|\|\|"):
            self._skip_lines()
            links.append((operator[0], self._pipeline()))
        return Chain(links) if len(links) > 1 else links[0][1]

    def _pipeline(self) -> Node:
        if self.take(_token("!")):
            self.take(BLANKS)
            return Not(self._pipeline())
        self.take(r"time[ \t]+(?=[({])")
        stages = [self._command()]
        while self.take(r"\|(?!\|)&?"):
            self._skip_lines()
            stages.append(self._command())
        return Pipeline(stages) if len(stages) > 1 else stages[0]

    def _command(self) -> Node:
        start, compound = self.position, self._compound()
        simple = self._simple()  # After a compound command, these are its redirections.
        if self.position == start or (compound and simple.words and not self.peek(r"[\n;&|)]|\Z")):
            raise ShellSyntaxError(f"unexpected text on line {self.line}")
        return Redirected(compound, simple) if compound else simple

    def _compound(self) -> Node | None:
        if self.peek(r"\(\("):
            return self._let(self.arithmetic())
        if self.take(r"\("):
            return Block([self._body(")")], subshell=True)
        if function := self.take(r"function[ \t]+([\w.:-]+)(?:[ \t]*\(\))?|([\w.:-]+)[ \t]*\([ \t]*\)"):
            self._skip_lines()
            return Function(function[1] or function[2], self._command())
        keyword = self.take(_token("{", "[[", "if", "for", "while", "until", "case"))
        if keyword is None:
            return None
        if keyword[0] == "{":
            return self._body("}")
        if keyword[0] in ("while", "until"):
            condition = self._body("do")
            return While(condition if keyword[0] == "while" else Not(condition), self._body("done"))
        return {"[[": self._test, "if": self._if, "for": self._for, "case": self._case}[keyword[0]]()

    def _let(self, expression: str) -> Node:
        return Simple(self.line, words=[(Text("let", True),), Parser(expression).word("", quoted=True)])

    def _test(self) -> Node:
        test = Simple(self.line, words=[(Text("[[", True),)])
        while self.take(r"(?:\s|\\\n)*") and not self.take(_token("]]")):
            test.words.append(self.word(" \t\n") or (Text(self.expect(".", "`]]`")[0], True),))
        return test

    def _if(self) -> Node:
        condition, then = self._body("then"), self.commands_until("elif", "else", "fi")
        end = self.expect(_token("elif", "else", "fi"), "`fi`")[0]
        return If(condition, then, self._if() if end == "elif" else self._body("fi") if end == "else" else Block([]))

    def _for(self) -> Node:
        self.take(BLANKS)
        counter = self.arithmetic().split(";") if self.peek(r"\(\(") else None
        name = "" if counter else self.expect(NAME, "a variable")[0]
        self._skip_lines()
        words = self._words() if self.take(_token("in")) else [ALL_ARGUMENTS]
        self.take(";")
        self._body("do")
        body = self._body("done")
        if counter is None:
            return For(name, words, body)
        if len(counter) != 3:
            raise ShellSyntaxError(f"expected three expressions in the loop that ends on line {self.line}")
        first, condition, step = (self._let(expression.strip() or "1") for expression in counter)
        return Block([first, While(condition, body, step)])

    def _case(self) -> Node:
        self.take(BLANKS)
        case = Case(self.word(), [])
        self._skip_lines()
        self.expect(_token("in"), "`in`")
        self._skip_lines()
        while not self.take(_token("esac")):
            self.take(r"\(")
            patterns = self._words()
            while self.take(r"\|"):
                patterns += self._words()
            self.expect(r"\)", "a pattern")
            case.branches.append((patterns, self.commands_until(";;", "esac")))
            self.take(";;")
            self._skip_lines()
        return case

    def _words(self) -> list[Word]:
        words = []
        while self.take(BLANKS) and (word := self.word()):
            words.append(word)
        return words

    def _simple(self) -> Simple:
        command = Simple(self.line)
        while self.take(BLANKS):
            assigns = not command.words or command.words[0] in [(Text(name, False),) for name in DECLARATIONS]
            if self.take(r"[<>]\("):
                command.words.append((Computed("<(...)", True, self._body(")")),))
            elif redirection := self.take(r"\d*(<<<|<<-?|[<>]&|>>|>\||<>|[<>])|(&>>?)"):
                self._redirect(
                    command, redirection[1] or redirection[2], is_stdout=not re.match(r"[02-9]", redirection[0])
                )
            elif assigns and (assignment := self.take(rf"({NAME})(?:\[((?:[^][]|\[[^]]*\])*)\])?(\+?)=")):
                index = Parser(assignment[2]).word("\n") if assignment[2] else None
                command.assignments.append(Assignment(assignment[1], self._value(), bool(assignment[3]), index))
            elif word := self.word():
                command.words.append(word)
            else:
                break
        return command

    def _value(self) -> Word | list[tuple[Word | None, Word]]:
        if not self.take(r"\("):
            return self.word()
        items: list[tuple[Word | None, Word]] = []
        while self.take(rf"(?:{BLANKS}\n)*{BLANKS}") and not self.take(r"\)"):
            if indexed := self.take(r"\[([^]\n]*)\]="):
                items.append((Parser(indexed[1]).word("\n"), self.word()))
            elif word := self.word():
                items.append((None, word))
            else:
                raise ShellSyntaxError(f"expected a closing ) on line {self.line}")
        return items

    def _redirect(self, command: Simple, operator: str, is_stdout: bool) -> None:
        self.take(BLANKS)
        if self.take(r"[<>]\("):
            body = self._body(")")
            if operator == "<":
                command.stdin = (Computed("<(...)", True, body), Text("\n", True))
            else:
                command.outputs.append(Output((Computed(">(...)", True, body),), is_stdout=False))
            return
        target = self.word()
        if operator in ("<<", "<<-"):
            texts = [part for part in target if isinstance(part, Text)]
            expands = not any(part.quoted for part in texts)
            self._here_documents.append((command, "".join(part.text for part in texts), expands, operator == "<<-"))
        elif operator == "<<<":
            command.stdin = (*target, Text("\n", True))
        elif operator == "<":
            command.input = target
        elif ">" in operator and operator != ">&":
            command.outputs.append(Output(target, operator.endswith(">>"), is_stdout))
