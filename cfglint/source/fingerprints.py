"""Tells the code of a known release from changed code, by fingerprints of its syntax trees.

Comments, docstrings, type annotations and layout don't count. Each method has its own fingerprint, so a checkout
between two releases is known wherever it agrees with either. So has each statement, which shows what a change touches.
"""

from __future__ import annotations

import ast
import hashlib
import warnings
from functools import lru_cache
from typing import Any, Iterator, Sequence

from .releases import fingerprints_file

SIZE = 4  # Bytes. A change goes unseen once in about 100,000.
UNCOUNTED_FIELDS = ("ctx", "kind", "type_comment", "type_params", "annotation", "returns", "simple")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def fingerprint(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:SIZE]


@lru_cache(maxsize=None)
def released(package: str) -> frozenset[bytes]:
    """The fingerprints of every known release of a package: those of its files, and `fingerprints_of` each."""
    try:
        with open(fingerprints_file(package), "rb") as file:
            content = file.read()
    except FileNotFoundError:
        return frozenset()
    return frozenset(content[start : start + SIZE] for start in range(0, len(content), SIZE))


def parse(source: bytes) -> ast.Module:
    """A module's tree, which is empty if the source is no Python."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def fingerprints_of(source: bytes) -> set[bytes]:
    """All that the catalogue keeps of a released file."""
    found = {fingerprint(source)}
    for name, statements in members(parse(source).body).items():
        found.add(_of_code(name, statements))
        last = statements[-1]
        if isinstance(last, ast.ClassDef):
            own = members(last.body)
            found |= {_of_name(name), _of_listing(name, own)}
            found |= {_of_code(f"{name}.{member}", code) for member, code in own.items()}
        else:
            own = {name: statements}
        found |= {_of_code(member, [piece]) for member, code in own.items() for piece in pieces(code)}
    return found


def new_pieces(name: str, code: list[ast.stmt], package: str) -> list[ast.AST]:
    """The `pieces` of a function or method that nothing of this name has in any release of the package."""
    return [piece for piece in pieces(code) if _of_code(name, [piece]) not in released(package)]


def pieces(code: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """Each simple statement, and each expression that heads a compound one. Parameters are left out."""
    for node in code:
        if not isinstance(getattr(node, "body", None), list):
            if not _is_docstring(node):
                yield node
            continue
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.arguments) and child is not getattr(node, "returns", None):
                yield from pieces([child])


def differences(source: bytes, package: str) -> tuple[list[str], list[str]]:
    """The classes of a file that no release of the package has, and what else in it is not a release's.

    The second list has functions, constants, "Class.member", and "Class" if its bases differ or it has lost a member.
    """
    known = released(package)
    if fingerprint(source) in known:
        return [], []
    added, changed = [], []
    for name, statements in members(parse(source).body).items():
        last = statements[-1]
        if isinstance(last, ast.ClassDef) and _of_name(name) not in known:
            added.append(name)
        elif _of_code(name, statements) not in known:
            changed.append(name)
        elif isinstance(last, ast.ClassDef):
            own = members(last.body)
            edited = [f"{name}.{key}" for key, code in own.items() if _of_code(f"{name}.{key}", code) not in known]
            has_lost_one = not edited and _of_listing(name, own) not in known
            changed += [name] if has_lost_one else edited
    return added, changed


def members(body: list[ast.stmt]) -> dict[str, list[ast.stmt]]:
    """The statements that define each name of a module or class, those under an `if` or a `try` included."""
    found: dict[str, list[ast.stmt]] = {}
    for name, statement in _definitions(body):
        found.setdefault(name, []).append(statement)
    return found


def _definitions(body: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt]]:
    for statement in body:
        if isinstance(statement, (ast.ClassDef, *FUNCTIONS)):
            yield statement.name, statement
        elif isinstance(statement, (ast.Assign, ast.AnnAssign)):
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            if isinstance(target, ast.Name) and target.id != "__all__":
                yield target.id, statement
        elif isinstance(statement, (ast.If, ast.Try)):
            handlers = [inner for handler in getattr(statement, "handlers", ()) for inner in handler.body]
            yield from _definitions([*statement.body, *handlers, *statement.orelse])


def _of_name(name: str) -> bytes:
    return fingerprint(f"class {name}".encode())


def _of_listing(name: str, own: dict[str, list[ast.stmt]]) -> bytes:
    return fingerprint(f"class {name}: {sorted(own)}".encode())


def _of_code(name: str, statements: Sequence[ast.AST]) -> bytes:
    """For a class, only its bases count."""
    code = [statement.bases if isinstance(statement, ast.ClassDef) else statement for statement in statements]
    try:
        return fingerprint(f"{name} {_spelled(code)}".encode())
    except RecursionError:
        return fingerprint(name.encode())


def _spelled(node: Any) -> str:
    """A tree as text that is the same in every version of Python, as that of `ast.dump` is not."""
    if isinstance(node, list):
        return "[" + ",".join([_spelled(item) for item in node if not _is_docstring(item)]) + "]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    kind = type(node).__name__
    if kind == "Index":  # Python 3.8 has these two around subscripts.
        return _spelled(vars(node)["value"])
    if kind == "ExtSlice":
        return f"Tuple({_spelled(vars(node)['dims'])})"
    if isinstance(node, ast.JoinedStr):  # Versions differ in where they split the text.
        parts = [str(part.value) if isinstance(part, ast.Constant) else _spelled(part) for part in node.values]
        return ascii("".join(parts))
    fields = [_spelled(getattr(node, field, None)) for field in node._fields if field not in UNCOUNTED_FIELDS]
    return f"{kind}({','.join(fields)})"


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
