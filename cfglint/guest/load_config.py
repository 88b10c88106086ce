"""Evaluates configs with mmengine, and reports the merged values and which files they came from."""

from __future__ import annotations

import argparse
import ast
import faulthandler
import gc
import importlib.util
import io
import json
import os
import re
import runpy
import signal
import sys
import tempfile
import traceback
import warnings
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Callable, Iterator, Sequence

from .channel import Channel
from .mmdet_script import move_data_root, with_references_filled
from .plain_bases import PlainBases
from .probe import locate
from .values import encode

if TYPE_CHECKING:
    from .loading import LoadError, LoadReply, LoadRequest, LoadStage

PLAIN_BASES = PlainBases()


@contextmanager
def patched(owner: Any, name: str, replacement: Any) -> Iterator[None]:
    """Replace an attribute for a while. One that this version of mmengine lacks is left alone."""
    if name not in vars(owner):
        yield
        return
    original = vars(owner)[name]
    setattr(owner, name, staticmethod(replacement) if isinstance(owner, type) else replacement)
    try:
        yield
    finally:
        setattr(owner, name, original)


class Chain:
    """Records each file's bases while mmengine follows them."""

    def __init__(self, depth_limit: int) -> None:
        self.bases: dict[str, list[str]] = {}
        self.open: list[str] = []
        self.failed: list[str] = []
        self.depth_limit = depth_limit
        self.is_lazy = False

    def watching(self, load: Callable[..., Any]) -> Callable[..., Any]:
        def watched(filename: str, *args: Any, **kwargs: Any) -> Any:
            file = os.path.abspath(os.path.expanduser(filename))
            if self.open:
                self.bases[self.open[-1]].append(file)
            self.is_lazy |= load.__name__ == "_parse_lazy_import"
            repeated = file in self.open
            self.open.append(file)
            try:
                if repeated:
                    raise RecursionError(f"{os.path.basename(file)} inherits from itself")
                if len(self.open) > self.depth_limit:
                    raise RecursionError(f"its bases go deeper than cfglint's limit of {self.depth_limit} files")
                self.bases[file] = []
                return load(filename, *args, **kwargs)
            except BaseException:
                self.failed = self.failed or list(self.open)
                raise
            finally:
                self.open.pop()

        return watched


@contextmanager
def as_mmcv_1(module: Any) -> Iterator[None]:
    """In mmcv 1.x `_base_` is a plain variable, which may be computed, and `package::` means nothing."""
    literal_bases = module.Config._get_base_files

    def bases(filename: str) -> Any:
        try:
            return literal_bases(filename)
        except NameError:
            computed = runpy.run_path(filename)["_base_"]
            return computed if isinstance(computed, list) else [computed]

    def beside(base: str, child: str) -> tuple[str, None]:
        return os.path.join(os.path.dirname(child), base), None

    keep_base = patched(module, "RemoveAssignFromAST", lambda key: ast.NodeTransformer())
    with keep_base, patched(module.Config, "_get_base_files", bases), patched(module.Config, "_get_cfg_path", beside):
        yield


@contextmanager
def as_stand_in(module: Any) -> Iterator[None]:
    """cfglint's own mmengine must not fail where only cfglint's own environment is to blame."""
    packages = {"mmsegmentation": "mmseg"}

    def is_standard(name: str) -> bool:
        top = name.partition(".")[0]
        spec = importlib.util.find_spec(top) if top else None
        origin = (spec and spec.origin) or ""
        in_library = origin.startswith(os.path.dirname(os.__file__)) and "-packages" not in origin
        return name.startswith("mmengine.config") or origin in ("built-in", "frozen") or in_library

    def folder_of(package: str) -> str:
        folder = locate(packages.get(package, package))
        if folder is None:
            raise ModuleNotFoundError(f"No module named {package!r}", name=package)
        return folder

    installed = patched(module, "is_installed", lambda package: bool(folder_of(package)))
    with installed, patched(module, "get_installed_path", folder_of), patched(
        module, "_is_builtin_module", is_standard
    ):
        yield


@contextmanager
def opening_files(module: Any, file: str, draft: str | None) -> Iterator[None]:
    """mmengine reads `draft`, if there is one, wherever it opens `file`. It doesn't wait on a base that is a pipe."""

    def opened(name: str, *args: Any, **kwargs: Any) -> Any:
        if os.path.exists(name) and not os.path.isfile(name):
            raise OSError(f"{os.path.basename(name)} is no ordinary file")
        is_drafted = draft is not None and os.path.abspath(name) == os.path.abspath(file)
        return io.StringIO(draft, newline=None) if is_drafted else open(name, *args, **kwargs)

    module.open = opened
    try:
        yield
    finally:
        del module.open


def parse_overrides(options: Sequence[str], library: str = "mmengine.config") -> dict[str, object]:
    """As `--cfg-options` does, except that `KEY=json:"TEXT"` is exactly that text, as a flag of train.py gives it."""
    parsed = argparse.Namespace()
    values: dict[str, object] = {}
    for option in options:
        key, _, value = option.partition("=")
        if value.startswith('json:"'):
            values[key] = json.loads(value[len("json:") :])
        else:
            importlib.import_module(library).DictAction([], "options")(None, parsed, [option])
            values.update(parsed.options)
    return values


def evaluate(request: LoadRequest, legacy: bool) -> LoadReply:
    from mmengine.config import config as module

    chain, path = Chain(request["depth_limit"]), list(sys.path)
    stage: LoadStage = "config"
    arguments: dict[str, Any] = {"import_custom_modules": False}
    try:
        with ExitStack() as patches:
            shared = PLAIN_BASES.sharing(module.Config._file2dict, is_base=lambda: len(chain.open) > 1)
            patches.enter_context(patched(module.Config, "_file2dict", shared))
            for name in ("_file2dict", "_parse_lazy_import"):
                if hasattr(module.Config, name):
                    patches.enter_context(patched(module.Config, name, chain.watching(getattr(module.Config, name))))
            patches.enter_context(opening_files(module, request["file"], request["draft"]))
            if request["stand_in"]:
                patches.enter_context(as_stand_in(module))
            if legacy:
                patches.enter_context(as_mmcv_1(module))
                arguments.update(lazy_import=False, use_environment_variables=False)
            config = module.Config.fromfile(request["file"], **arguments)
        if request["fills_references"]:
            config = module.Config(with_references_filled(config._cfg_dict))
        if request["data_root"] is not None:
            move_data_root(config, request["data_root"])
        stage = "override"
        if request["overrides"]:
            config.merge_from_dict(parse_overrides(request["overrides"]))
        stage = "config"
        imported = vars(config).get("_imported_names") or ()
        values = {key: value for key, value in dict.items(config._cfg_dict) if key not in imported}
        added = [os.path.abspath(entry) for entry in sys.path if entry not in path and isinstance(entry, str)]
        return {"values": encode(values), "bases": chain.bases, "lazy": chain.is_lazy, "path": added}
    except BaseException as error:
        return {"error": describe(error, chain, stage)}
    finally:
        sys.path[:] = path


def describe(error: BaseException, chain: Chain, stage: LoadStage) -> LoadError:
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "stage": stage,
        "types": [kind.__name__ for kind in type(error).__mro__],
        "text": str(error),
        "module": error.name if isinstance(error, ImportError) else None,
        "chain": chain.failed,
        "frames": [(os.path.abspath(frame.filename), frame.lineno, frame.name) for frame in frames],
    }


def is_legacy(reply: LoadReply) -> bool:
    values = reply.get("values") or {}
    return isinstance(values.get("data"), dict) and not any(key.endswith("_dataloader") for key in values)


def load(request: LoadRequest) -> LoadReply:
    reply = evaluate(request, legacy=request["legacy"])
    if request["legacy"] or not request["stand_in"]:
        return reply
    if "error" in reply:
        retried = evaluate(request, legacy=True)
        return retried if is_legacy(retried) else reply
    return evaluate(request, legacy=True) if is_legacy(reply) and (reply["lazy"] or edits_base(reply)) else reply


def edits_base(reply: LoadReply) -> bool:
    """Whether a file in the chain uses `_base_` as an object, which only mmengine allows."""
    for file in reply["bases"]:
        with open(file, encoding="utf-8") as stream:
            if re.search(r"(?<!\{\{)(?<!\{\{ )\b_base_(\.\w|\[)", stream.read()):
                return True
    return False


@contextmanager
def undone_afterwards(request: LoadRequest) -> Iterator[None]:
    """Keep one config's changes to the process from reaching the next."""
    environment, path = dict(os.environ), list(sys.path)
    os.chdir(request["folder"])
    sys.path += [entry for entry in request["path"] if entry not in path]
    tempfile.tempdir = request["scratch"]
    try:
        yield
    finally:
        sys.path[:] = path
        if os.environ != environment:
            os.environ.clear()
            os.environ.update(environment)


def main() -> None:
    channel = Channel()
    faulthandler.register(signal.SIGUSR1, all_threads=False)  # Shows the parent where a config hangs.
    warnings.simplefilter("ignore")
    gc.disable()  # Importing makes no garbage, and looking for it takes a fifth of the time.
    importlib.import_module("mmengine.config")
    gc.freeze()
    gc.enable()
    sys.dont_write_bytecode = True
    channel.send("ready")
    for request in channel:
        with undone_afterwards(request):
            channel.send(load(request))
