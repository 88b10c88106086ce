"""What a framework's `train.py` makes of its arguments: the config, and the changes to it."""

from __future__ import annotations

import argparse
import ast
import json
import os
import re
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, Callable, Collection, Iterator, Mapping, NamedTuple, NoReturn, Sequence

from ..config.discovery import looks_like_config
from ..source.script_search import TRAINS, is_test_script
from .shell.gaps import GAP, is_known, shown
from .training import Training

FRAMEWORK_IMPORT = re.compile(r"(?m)^\s*(?:from|import) mm(?:engine|cv|det|seg|cls|pretrain|yolo)")
RANK_OF_LAUNCHER = {"pytorch": "RANK", "slurm": "SLURM_PROCID"}
LAUNCHED_BY = {"pytorch": "torchrun or dist_train.sh", "slurm": "srun"}
VALIDATION = ("val_dataloader", "val_cfg", "val_evaluator", "data.val")

# The flags of all the frameworks together, for a script that can't be read or declares none. 0 marks a switch.
STOCK_FLAGS: dict[str, Any] = {
    **dict.fromkeys(["--cfg-options", "--options", "--gpu-ids"], "+"),
    **dict.fromkeys(["--work-dir", "--resume-from", "--load-from", "--launcher", "--seed", "--gpus", "--gpu-id"]),
    **dict.fromkeys(["--amp", "--no-validate", "--auto-scale-lr", "--auto-resume", "--no-persistent-workers"], 0),
    "--resume": "?",
}
CONVERSIONS: dict[str, Callable[[str], object]] = {"str": str, "int": int, "float": float}


class Declared(NamedTuple):
    """One `add_argument` call: its names, its literal keywords, and its mutually exclusive group."""

    names: list[str]
    keywords: Mapping[str, object]
    group: str = ""


class ArgumentsRejected(Exception):
    """The script's own parser would stop at these arguments."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ArgumentsRejected(shown(message))


def is_training(name: str, source: str, config: str) -> bool:
    """Whether a Python script trains. `config` is the path that it is given."""
    if FRAMEWORK_IMPORT.search(source):
        return name == "train.py" or bool(TRAINS.search(source))
    return name == "train.py" or ("train" in name and not is_foreign(source, config) and os.path.isfile(shown(config)))


def is_test(source: str) -> bool:
    """Whether a Python script tests a checkpoint with a framework."""
    return bool(FRAMEWORK_IMPORT.search(source)) and is_test_script(source)


def is_foreign(source: str, config: str) -> bool:
    """Other projects have a train.py too, and give it Python or YAML files of their own."""
    if FRAMEWORK_IMPORT.search(source) or not os.path.isfile(shown(config)):
        return False
    return not (config.endswith(".py") and looks_like_config(config))


def read_arguments(training: Training, command: Sequence[str], source: str, ranks: Collection[str]) -> None:
    """Fill in the config and the changes to it, from a script's arguments and the flags that its source declares.

    `ranks` are the variables that the script may find its rank in.
    """
    try:
        values, rest = _parse(command[1:], source)
    except ArgumentsRejected as error:
        why = f"{shown(command[0])} would stop at its arguments: {error}"
        is_certain = _is_strict(source) and not any(word.startswith(GAP) for word in command[1:])
        if is_certain:
            training.faults.append(why)
        training.why_no_config = why
        return
    training.imports = list(dict.fromkeys(re.findall(r"(?m)^(?:from|import) +(\w[\w.]*)", source)))
    named = (values.get(name) for name in ("config", "config_file", "cfg"))
    training.config = next((word for word in (*named, *rest) if isinstance(word, str) and word[:1] != "-"), None)
    if is_test(source):
        training.checkpoint = values.get("checkpoint")
    changes = dict(_changes(values, source))
    # Where the script last looks at a flag is where it applies it: mmpretrain's `--cfg-options` comes last.
    for flag in sorted(changes, key=lambda flag: source.rfind(f"args.{flag}")):
        training.overrides += changes[flag]
    training.overrides += [word for word in rest if word.startswith(GAP) and word is not training.config]
    if values.get("no_persistent_workers"):
        training.where_present += [f"{split}_dataloader.persistent_workers=False" for split in ("train", "val")]
    if values.get("no_validate"):
        training.where_present += [f"{key}=None" for key in VALIDATION]
    if "args.launcher" in source:
        _read_launcher(training, values.get("launcher", "none"), ranks, _is_strict(source))
    elif RANK_OF_LAUNCHER["pytorch"] in ranks:
        training.distributed = True
    gpu = values.get("gpu_ids") or [values.get("gpu_id")]
    if training.distributed is False and isinstance(gpu, list) and str(gpu[0]).isdecimal() and not values.get("gpus"):
        training.gpu_id = int(gpu[0])
    if training.passes_rank and _is_strict(source):
        declared = {name for names, _, _ in _declared(source) for name in names}
        training.refused_ranks = [flag for flag in ("--local-rank", "--local_rank") if flag not in declared]


def _read_launcher(training: Training, launcher: object, ranks: Collection[str], is_stock: bool) -> None:
    if not isinstance(launcher, str) or not is_known(launcher):
        return
    training.distributed = launcher != "none"
    if launcher == "none":
        training.gpus = 1
    elif is_stock and launcher in RANK_OF_LAUNCHER and RANK_OF_LAUNCHER[launcher] not in ranks:
        needs = f"{RANK_OF_LAUNCHER[launcher]}, which {LAUNCHED_BY[launcher]} sets"
        training.faults.append(f"--launcher {launcher} needs {needs}")


def _parse(arguments: Sequence[str], source: str) -> tuple[dict[str, Any], list[str]]:
    is_strict = _is_strict(source)
    stock = [] if is_strict else [Declared([flag], {"nargs": nargs}) for flag, nargs in STOCK_FLAGS.items()]
    parser = _Parser(add_help=False, conflict_handler="resolve")
    groups: dict[str, argparse._ActionsContainer] = {"": parser}
    for names, keywords, group in (*stock, *_declared(source)):
        if group not in groups:
            groups[group] = parser.add_mutually_exclusive_group() if is_strict else parser
        with suppress(TypeError, ValueError):
            add_argument: Callable[..., object] = groups[group].add_argument
            add_argument(*names, **_kept(names, keywords, is_strict))
    parsed, rest = parser.parse_known_args(arguments)
    if is_strict and (refused := [word for word in rest if not word.startswith(GAP)]):
        raise ArgumentsRejected(f"it doesn't take {' '.join(map(shown, refused))}")
    values = vars(parsed)
    if is_strict and values.get("options") and values.get("cfg_options"):
        raise ArgumentsRejected("it takes --options or --cfg-options, but not both")
    return values, rest


@lru_cache(maxsize=64)
def _calls(source: str) -> list[ast.Call]:
    try:
        calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    except (SyntaxError, ValueError):
        return []
    return sorted(calls, key=lambda call: call.lineno)


def _method(call: ast.Call) -> tuple[str, str]:
    """The `parser` and the `add_argument` of `parser.add_argument(...)`."""
    if not isinstance(call.func, ast.Attribute):
        return "", ""
    return getattr(call.func.value, "id", ""), call.func.attr


@lru_cache(maxsize=64)
def _is_strict(source: str) -> bool:
    """Whether the script declares, in plain sight, every argument that it takes."""
    additions = [call for call in _calls(source) if _method(call)[1] == "add_argument"]
    parsers = {_method(call)[0] for call in additions}
    handed_on = (item for call in _calls(source) for item in (*call.args, *(word.value for word in call.keywords)))
    return (
        bool(additions and FRAMEWORK_IMPORT.search(source))
        and source.count("ArgumentParser(") == 1
        and not re.search(
            r"parse_known_args|parents=|add_subparsers|fromfile_prefix|parse_args\([^)]|sys\.argv", source
        )
        and all(isinstance(item, ast.Constant) for call in additions for item in call.args)
        and not any(isinstance(item, ast.Name) and item.id in parsers for item in handed_on)
    )


def _declared(source: str) -> Iterator[Declared]:
    exclusive = re.findall(r"(\w+) = \w+\.add_mutually_exclusive_group", source)
    for call in _calls(source):
        owner, method = _method(call)
        names = [item.value for item in call.args if isinstance(item, ast.Constant) and isinstance(item.value, str)]
        if not names or method != "add_argument":
            continue
        keywords: dict[str, object] = {}
        for keyword in call.keywords:
            with suppress(ValueError, TypeError):
                is_name = isinstance(keyword.value, ast.Name) and keyword.arg in ("type", "action")
                keywords[str(keyword.arg)] = (
                    getattr(keyword.value, "id", "") if is_name else ast.literal_eval(keyword.value)
                )
        yield Declared(names, keywords, owner if exclusive.count(owner) == 1 else "")


def _kept(names: list[str], keywords: Mapping[str, object], is_strict: bool) -> dict[str, object]:
    """The keywords that decide which words an argument takes. Values stay text, since some have gaps."""
    if keywords.get("nargs") == 0 or keywords.get("action") in ("store_true", "store_false", "store_const", "count"):
        return {"action": "store_true", **({"dest": keywords["dest"]} if "dest" in keywords else {})}
    kept = {name: keywords[name] for name in ("nargs", "dest", "default") if name in keywords}
    if kept.get("nargs") == "?" and names[0].startswith("-"):
        kept["const"] = keywords.get("const", "auto")
    if is_strict:
        kept["type"] = partial(_accepted, keywords)
        if keywords.get("required") is True:
            kept["required"] = True
    return kept


def _accepted(keywords: Mapping[str, object], word: str) -> str:
    """A word that the argument's `type` and `choices` allow."""
    if not is_known(word) or word in (keywords.get("default"), keywords.get("const")):
        return word
    kind, choices = str(keywords.get("type", "str")), keywords.get("choices")
    if kind not in CONVERSIONS:
        return word
    try:
        value = CONVERSIONS[kind](word)
    except ValueError:
        raise argparse.ArgumentTypeError(f"invalid {kind} value: {word!r}") from None
    if isinstance(choices, (list, tuple, set)) and value not in choices:
        raise argparse.ArgumentTypeError(f"invalid choice: {word!r} (choose from {', '.join(map(str, choices))})")
    return word


def _changes(values: dict[str, Any], source: str) -> Iterator[tuple[str, list[str]]]:
    options = values.get("cfg_options") or values.get("options") or []
    yield "cfg_options", [options] if isinstance(options, str) else options
    for flag in ("work_dir", "load_from", "resume_from"):
        if isinstance(values.get(flag), str):
            yield flag, [assignment(flag, values[flag])]
    if values.get("amp"):
        scale = [] if "setdefault('loss_scale'" in source else ["optim_wrapper.loss_scale=dynamic"]
        yield "amp", ["optim_wrapper.type=AmpOptimWrapper", *scale]
    if values.get("auto_scale_lr"):
        yield "auto_scale_lr", ["auto_scale_lr.enable=True"]
    if values.get("auto_resume"):
        yield "auto_resume", ["auto_resume=True"]
    resume = values.get("resume")
    if isinstance(resume, str):
        yield "resume", ["resume=True", "load_from=None" if resume == "auto" else assignment("load_from", resume)]
    elif resume or re.search(r"(?m)^    cfg\.resume = args\.resume$", source):
        yield "resume", [f"resume={bool(resume)}"]


def assignment(key: str, text: str) -> str:
    """An override that sets exactly this text. `--cfg-options` alone would drop its spaces or split it at commas."""
    is_plain = re.fullmatch(r"(?i)(?![\d._e-]+$|(?:true|false|none|nan|inf|infinity)$)[\w./-]+", text)
    return f"{key}={text}" if is_plain or not is_known(text) else f"{key}=json:{json.dumps(text)}"
