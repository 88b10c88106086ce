"""Outlines one Python module from its source: imports, constants, classes and registrations."""

from __future__ import annotations

import ast
import warnings
from typing import Any, Iterator

from msgspec.structs import replace

from ..guest.values import TAG
from .constructors import outline_constructor
from .literals import UNKNOWN_VALUE, dotted, literal, text
from .outline import ClassOutline, Constructor, ModuleOutline

MUTATORS = ("update", "append", "extend", "insert", "pop", "remove", "setdefault", "sort", "reverse", "clear")


def outline_file(file: str, module: str) -> ModuleOutline:
    try:
        with open(file, "rb") as stream, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(stream.read())
        return _Indexer(module, is_package=file.endswith("__init__.py")).outline(tree)
    except (OSError, SyntaxError, ValueError, RecursionError) as error:
        return ModuleOutline(error=f"{type(error).__name__}: {error}")


def _statements(body: list[ast.stmt], certain: bool = True) -> Iterator[tuple[ast.stmt, bool]]:
    """Every statement outside functions and classes, and whether it is sure to run. Fallbacks come first."""
    for statement in body:
        yield statement, certain
        if isinstance(statement, (ast.If, ast.Try, ast.With, ast.For, ast.While)):
            fallbacks = [handler.body for handler in getattr(statement, "handlers", ())]
            for block in [*fallbacks, getattr(statement, "orelse", []), statement.body]:
                yield from _statements(block, certain=False)


def _changed(node: ast.AST) -> Iterator[str]:
    """The dotted names whose values a statement or call replaces or changes."""
    targets: list[ast.expr] = []
    if isinstance(node, ast.Assign):
        targets = node.targets
    elif isinstance(node, (ast.AugAssign, ast.AnnAssign)):
        targets = [node.target]
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in MUTATORS:
        targets = [node.func.value]
    for target in (item for whole in targets for item in getattr(whole, "elts", [whole])):
        while isinstance(target, ast.Subscript):
            target = target.value
        name = dotted(target)
        if name:
            yield name


def _passed(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Call) and getattr(node.func, "attr", dotted(node.func)) in ("update", "dict"):
        yield from (keyword.arg for keyword in node.keywords if keyword.arg)
    elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and dotted(node.value) != "self":
        yield node.attr


def _is_worth_rehearsing(method: ast.FunctionDef) -> bool:
    nodes = list(ast.walk(method))
    if method.decorator_list or any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in nodes):
        return False
    if method.name == "__init__":
        return sum(isinstance(node, ast.Attribute) and node.attr == "__init__" for node in nodes) < 2
    return any(isinstance(node, (ast.Assert, ast.Raise)) for node in nodes)


def _assignment(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
        return statement.targets[0].id, statement.value
    if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name) and statement.value:
        return statement.target.id, statement.value
    return None


class _Indexer:
    def __init__(self, module: str, is_package: bool) -> None:
        self.module = module
        self.package = module if is_package else module.rpartition(".")[0]
        self.result = ModuleOutline()
        self.followed: set[ast.AST] = set()

    def outline(self, tree: ast.Module) -> ModuleOutline:
        for statement, certain in _statements(tree.body):
            if isinstance(statement, (ast.Import, ast.ImportFrom)):
                self.add_import(statement)
            elif isinstance(statement, (ast.ClassDef, ast.FunctionDef)):
                self.add_definition(statement)
            else:
                self.add_statement(statement, certain)
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and node.attr.endswith("register_module") and node not in self.followed:
                self.result.open_registries.append((dotted(node.value) or "").rpartition(".")[2])
            for changed in _changed(node):
                owner, _, attribute = changed.partition(".")
                if attribute and owner in self.result.names:
                    self.result.patches.append(attribute.rpartition(".")[2])
        self.result.open_registries = sorted(set(self.result.open_registries))
        self.result.imports = sorted(set(self.result.imports))
        return self.result

    def qualify(self, name: str) -> str:
        first, dot, rest = name.partition(".")
        return self.result.names.get(first, f"{self.module}.{first}") + dot + rest

    def lookup(self, name: str) -> Any:
        return {TAG: "imported", "value": self.qualify(name)}

    def value_in(self, scope: dict[str, Any], node: ast.expr) -> Any:
        return literal(node, lambda name: scope[name] if name in scope else self.lookup(name))

    def add_import(self, statement: ast.Import | ast.ImportFrom) -> None:
        if isinstance(statement, ast.Import):
            for alias in statement.names:
                self.result.imports.append(alias.name)
                top = alias.name.partition(".")[0]
                self.result.names[alias.asname or top] = alias.name if alias.asname else top
            return
        parents = self.package.split(".")
        parents = parents[: len(parents) - statement.level + 1] if statement.level else []
        origin = ".".join(filter(None, [*parents, statement.module]))
        self.result.imports.append(origin)
        for alias in statement.names:
            if alias.name == "*":
                self.result.stars.append(origin)
            else:
                self.result.names[alias.asname or alias.name] = f"{origin}.{alias.name}"

    def add_statement(self, statement: ast.stmt, certain: bool) -> None:
        constants, assignment = self.result.constants, _assignment(statement)
        if assignment:
            name, value = assignment
            alias = dotted(value)
            if alias and alias not in constants:
                self.result.names[name] = self.qualify(alias)
            elif name != "__all__":
                constants[name] = self.value_in(constants, value) if certain else UNKNOWN_VALUE
            return
        node = statement.value if isinstance(statement, ast.Expr) else statement
        for changed in _changed(node):
            owner, _, attribute = changed.partition(".")
            if owner in self.result.classes:
                self.result.classes[owner].attributes[attribute] = UNKNOWN_VALUE
            elif owner in constants:
                constants[owner] = UNKNOWN_VALUE
        if isinstance(node, ast.Call):
            applied = isinstance(node.func, ast.Call)
            given = [keyword.value for keyword in node.keywords if keyword.arg == "module"]
            target = next(map(dotted, node.args if applied else given), None)
            if target and (certain or target in self.result.classes):
                self.add_registration(node.func if applied else node, self.qualify(target))

    def add_definition(self, node: ast.ClassDef | ast.FunctionDef) -> None:
        if isinstance(node, ast.ClassDef):
            self.result.classes[node.name] = self.outline_class(node)
        else:
            self.result.functions.append(node.name)
        self.result.names.pop(node.name, None)
        for decorator in node.decorator_list:
            self.add_registration(decorator, f"{self.module}.{node.name}")

    def add_registration(self, node: ast.expr, target: str) -> None:
        function = node.func if isinstance(node, ast.Call) else node
        registry, _, method = (dotted(function) or "").rpartition(".")
        if method != "register_module":
            if method.startswith("register_") and not registry:  # A helper that does the registering.
                self.result.registrations.append((self.qualify(method), target.rpartition(".")[2], target))
            return
        names: list[str | None] = [target.rpartition(".")[2]]
        if isinstance(node, ast.Call):
            for given in [*node.args[:1], *(keyword.value for keyword in node.keywords if keyword.arg == "name")]:
                names = [text(item) for item in getattr(given, "elts", [given])]
        if all(names):
            self.followed.add(function)
            self.result.registrations += [(self.qualify(registry), str(name), target) for name in names]

    def outline_class(self, node: ast.ClassDef) -> ClassOutline:
        bases = [dotted(base.value if isinstance(base, ast.Subscript) else base) or "?" for base in node.bases]
        outline = ClassOutline(node.lineno, [self.qualify(base) for base in bases if base != "object"])
        for statement, certain in _statements(node.body):
            assignment = _assignment(statement)
            if assignment:
                value = self.value_in(outline.attributes, assignment[1])
                outline.attributes[assignment[0]] = value if certain else UNKNOWN_VALUE
            elif isinstance(statement, ast.FunctionDef):
                outline.methods.append(statement.name)
                if certain and _is_worth_rehearsing(statement):
                    outline.lines[statement.name] = (statement.lineno, statement.end_lineno or 0)
                if statement.name == "__init__":
                    outline.constructor = outline_constructor(statement, self.lookup, self.qualify)
            else:
                for changed in _changed(statement.value if isinstance(statement, ast.Expr) else statement):
                    outline.attributes[changed] = UNKNOWN_VALUE
        decorators = [dotted(getattr(decorator, "func", decorator)) or "" for decorator in node.decorator_list]
        if not all(name.endswith("register_module") for name in decorators):  # `dataclass` writes a constructor.
            outline.constructor = replace(outline.constructor or Constructor(), opaque=True)
            outline.lines = {}
        assigns, keys = set(), set()
        for inner in ast.walk(node):
            if isinstance(inner, ast.Constant):
                if isinstance(inner.value, str) and inner.value.isidentifier():
                    keys.add(inner.value)
            elif isinstance(inner, ast.Attribute):
                if inner.attr.startswith("gt_"):
                    keys.add(inner.attr)
            else:
                for changed in _changed(inner):
                    owner, _, attribute = changed.partition(".")
                    if attribute and owner in ("self", "cls", node.name):
                        assigns.add(attribute.partition(".")[0])
        outline.assigns, outline.keys = sorted(assigns), sorted(keys)
        defaults = {item for inner in ast.walk(node) if isinstance(inner, ast.arguments) for item in ast.walk(inner)}
        outline.passes = sorted({key for inner in ast.walk(node) if inner not in defaults for key in _passed(inner)})
        return outline
