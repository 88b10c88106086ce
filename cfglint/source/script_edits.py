"""Finds the config's keys that a training script may change, in itself and in the functions that it hands them to."""

from __future__ import annotations

import ast
from typing import Dict, Iterator, Sequence

from ..results import KeyPath
from .environment import MAIN
from .index import Index
from .indexer import MUTATORS
from .literals import dotted, subscript_of, text
from .script_imports import called_name, in_order, syntax_tree

# What the frameworks' own scripts do. cfglint follows their flags, and their other edits change nothing that it checks.
STOCK_FLAGS = (
    *("cfg_options", "options", "work_dir", "amp", "auto_scale_lr", "autoscale_lr", "no_validate"),
    *("resume", "resume_from", "load_from"),
)
STOCK_FUNCTIONS = ("set_default_dataloader_cfg",)
STOCK_KEYS = (
    *(("work_dir",), ("launcher",), ("gpu_ids",), ("gpus",), ("seed",), ("device",), ("resume",), ("auto_resume",)),
    ("checkpoint_config", "meta"),
)
ANY = "*"  # In a key path, a step that only a run would tell.
CALL_DEPTH = 4
# The part of the config that each variable holds.
Holders = Dict[str, KeyPath]


def edited_keys(index: Index, command: Sequence[str]) -> list[KeyPath]:
    """The keys that the index's script may change when it gets these arguments. The empty one is the whole config."""
    tree = syntax_tree(index.file_of(MAIN) or "")
    reader = _EditReader(index, {*STOCK_FLAGS, *_flags_left_unset(tree, command)})
    reader.read(MAIN, tree, {}, 0)
    return [key for key in dict.fromkeys(reader.edited) if key not in STOCK_KEYS]


def _flags_left_unset(tree: ast.Module, command: Sequence[str]) -> Iterator[str]:
    """The attributes of `args` that are None or False, since the command doesn't give their flags."""
    given = [word.partition("=")[0] for word in command if word.startswith("-")]
    for call in ast.walk(tree):
        if not isinstance(call, ast.Call) or called_name(call) != "add_argument":
            continue
        flags = [text(argument) or "" for argument in call.args]
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        default = getattr(keywords["default"], "value", True) if "default" in keywords else None
        is_set = default not in (None, False) or text(keywords.get("action")) == "store_false"
        is_given = any(flag.startswith(word) for flag in flags for word in given)
        if flags and flags[0].startswith("-") and not is_set and not is_given:
            yield text(keywords.get("dest")) or max(flags, key=len).lstrip("-").replace("-", "_")


class _EditReader:
    def __init__(self, index: Index, settled_flags: set[str]) -> None:
        self._index = index
        self._settled_flags = settled_flags
        self._seen: set[str] = set()
        self.edited: list[KeyPath] = []

    def read(self, module: str, code: ast.AST, holders: Holders, depth: int) -> None:
        """Note the edits in a module's or a function's code."""
        passed_over = {inner for node in ast.walk(code) for part in self._not_run(node) for inner in ast.walk(part)}
        for node in in_order(code):
            if node in passed_over:
                continue
            if isinstance(node, (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Delete)):
                self._read_assignment(node, holders)
            elif isinstance(node, ast.For):
                self._read_loop(node, holders)
            elif isinstance(node, ast.Call):
                self._read_method_call(node, holders)
                if depth < CALL_DEPTH:
                    self._follow_call(module, node, holders, depth)

    def _not_run(self, node: ast.AST) -> Sequence[ast.AST]:
        """The statements of this one that either don't run, or do what cfglint already knows."""
        if isinstance(node, ast.FunctionDef) and node.name in STOCK_FUNCTIONS:
            return node.body
        return node.body if isinstance(node, ast.If) and self._needs_settled_flag(node.test) else []

    def _needs_settled_flag(self, test: ast.expr) -> bool:
        if isinstance(test, ast.BoolOp):
            return (any if isinstance(test.op, ast.And) else all)(map(self._needs_settled_flag, test.values))
        if isinstance(test, ast.Compare):
            other = getattr(test.comparators[0], "value", "")
            is_set = isinstance(test.ops[0], (ast.IsNot, ast.NotEq)) and other is None
            is_equal = isinstance(test.ops[0], (ast.Is, ast.Eq)) and other not in (None, False)
            return (is_set or is_equal) and self._needs_settled_flag(test.left)
        owner, _, flag = (dotted(test) or "").partition(".")
        return owner == "args" and flag in self._settled_flags

    def _read_assignment(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Delete, holders: Holders) -> None:
        targets = node.targets if isinstance(node, (ast.Assign, ast.Delete)) else [node.target]
        value = None if isinstance(node, ast.Delete) else node.value
        for target in (item for whole in targets for item in getattr(whole, "elts", [whole])):
            if not isinstance(target, ast.Name):
                self._note(_key_of(target, holders))
            elif value is not None and (key := _key_of(value, holders)) is not None:
                holders[target.id] = key
            elif holders.get(target.id):  # The config itself is often passed through a function that returns it.
                del holders[target.id]

    def _read_loop(self, loop: ast.For, holders: Holders) -> None:
        """A variable that runs over parts of the config stands for any of them."""
        items = loop.iter
        if isinstance(items, ast.Call) and called_name(items) == "enumerate" and items.args:
            items = items.args[0]
        if isinstance(items, ast.Call) and isinstance(items.func, ast.Attribute) and items.func.attr != "get":
            items = items.func.value
        listed = [key for item in getattr(items, "elts", ()) if (key := _key_of(item, holders)) is not None]
        whole = _key_of(items, holders)
        if listed:
            key = tuple(steps[0] if len(set(steps)) == 1 else ANY for steps in zip(*listed))
        elif whole is not None:
            key = (*whole, ANY)
        else:
            return
        holders.update({name.id: key for name in ast.walk(loop.target) if isinstance(name, ast.Name)})

    def _read_method_call(self, call: ast.Call, holders: Holders) -> None:
        name = called_name(call)
        if name == "setattr" and len(call.args) > 1:
            owner = _key_of(call.args[0], holders)
            self._note(None if owner is None else (*owner, text(call.args[1]) or ANY))
        if name not in (*MUTATORS, "merge_from_dict") or not isinstance(call.func, ast.Attribute):
            return
        owner = _key_of(call.func.value, holders)
        if owner is not None and not any(map(self._needs_settled_flag, call.args)):
            for key in _keys_given(call):
                self._note((*owner, *key))

    def _follow_call(self, module: str, call: ast.Call, holders: Holders, depth: int) -> None:
        by_position = [_key_of(argument, holders) for argument in call.args]
        by_name = {keyword.arg or "": _key_of(keyword.value, holders) for keyword in call.keywords}
        if all(key is None for key in [*by_position, *by_name.values()]):
            return
        home, name = self._index.resolve(f"{module}.{dotted(call.func)}") or ("", "")
        if not home or self._index.is_framework(home.partition(".")[0]):
            return
        for function in syntax_tree(self._index.file_of(home) or "").body:
            if not isinstance(function, ast.FunctionDef) or function.name != name:
                continue
            given = {**dict(zip((argument.arg for argument in function.args.args), by_position)), **by_name}
            passed = {parameter: key for parameter, key in given.items() if key is not None}
            if (visit := f"{home}.{name}{passed}") not in self._seen:
                self._seen.add(visit)
                self.read(home, function, passed, depth + 1)

    def _note(self, key: KeyPath | None) -> None:
        if key is not None:
            self.edited.append(key)


def _key_of(node: ast.AST, holders: Holders) -> KeyPath | None:
    """The part of the config that an expression is. None if it is something else, such as a copy."""
    if isinstance(node, ast.Name):
        return holders.get(node.id)
    if isinstance(node, ast.Call) and called_name(node) == "fromfile":
        return ()
    step: object
    if isinstance(node, ast.Attribute):
        owner, step = node.value, node.attr
    elif isinstance(node, ast.Subscript):
        owner, step = node.value, _constant(subscript_of(node.slice))
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "get" and node.args:
        owner, step = node.func.value, _constant(node.args[0])
    else:
        return None
    key = _key_of(owner, holders)
    if key is None or step == "_cfg_dict":
        return key
    return (*key, step if isinstance(step, (str, int)) else ANY)


def _constant(node: ast.AST) -> object:
    return node.value if isinstance(node, ast.Constant) else None


def _keys_given(call: ast.Call) -> list[KeyPath]:
    """The keys that a call such as `update(a=1)` or `pop('a')` changes. The empty one, if it may change any."""
    name = called_name(call)
    if name in ("pop", "setdefault"):
        keys = [text(argument) for argument in call.args[:1]]
    elif name in ("update", "merge_from_dict"):
        keys = [keyword.arg for keyword in call.keywords]
        for argument in call.args:
            if isinstance(argument, ast.Call) and called_name(argument) == "dict" and not argument.args:
                keys += [keyword.arg for keyword in argument.keywords]
            else:
                keys += map(text, argument.keys) if isinstance(argument, ast.Dict) else [None]
    else:
        keys = []
    if not keys or None in keys:
        return [()]
    return [tuple(int(part) if part.isdigit() else part for part in str(key).split(".")) for key in keys]
