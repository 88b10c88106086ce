"""Finds the checkpoints that a config names, on the disk or in the download cache. The rest are left out of it."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import traceback
from typing import Any, Iterator, NamedTuple
from urllib.parse import urlparse

from ..observations.weights import UnknownZooName
from ..paths import is_url
from ..stack import type_name
from .provenance import Key, keyed_dicts

NAMES_WEIGHTS = re.compile("pretrain|ckpt|checkpoint")
# Each with the switch that, without it, would have the job resume from its work directory.
WHOLE_MODEL_KEYS = {"load_from": "resume", "resume_from": "auto_resume"}
ZOO_SCHEMES = ("torchvision://", "modelzoo://", "open-mmlab://", "openmmlab://", "mmcls://")
CHECKPOINT_MODULES = ("mmengine.runner.checkpoint", "mmcv.runner.checkpoint")


class Named(NamedTuple):
    """Weights that the config names. `file` is their real path, and `owner` is the dict of their module."""

    key: Key
    source: str
    owner: Key
    file: str | None = None
    is_pretrained_init: bool = False


class _Wanted(Exception):
    """Stops the framework where it would fetch this URL."""


class Names:
    """What a config names. Making it edits the config, so that parts with weights to download start from scratch.

    Attributes:
        present: the checkpoints that the job can load here.
        downloads: those that were left out.
        unknown: the model-zoo names that don't resolve. They stay in the config, to stop the job if it uses them.
    """

    def __init__(self, config: Any) -> None:
        self.present: list[Named] = []
        self.downloads: list[Named] = []
        self.unknown: list[UnknownZooName] = []
        parts = list(keyed_dicts(config.get("model"), ("model",)))
        for key, settings in parts:
            self._take_init_cfg(key, settings)
            if "init_cfg" not in key or not _is_pretrained_init(settings):
                self._take_arguments(key, settings)
        for name, switch in WHOLE_MODEL_KEYS.items():
            if isinstance(config.get(name), str) and not self._keeps(Named((name,), config[name], ())):
                config[name] = None
                if config.get(switch):
                    config[switch] = False

    def _take_init_cfg(self, key: Key, settings: Any) -> None:
        def is_kept(place: Key, entry: Any) -> bool:
            if not _is_pretrained_init(entry) or not isinstance(entry.get("checkpoint"), str):
                return True
            return self._keeps(Named((*place, "checkpoint"), entry["checkpoint"], key, is_pretrained_init=True))

        value, place = settings.get("init_cfg"), (*key, "init_cfg")
        if isinstance(value, (list, tuple)):
            kept = [entry for position, entry in enumerate(value) if is_kept((*place, position), entry)]
            settings["init_cfg"] = kept or None
        elif not is_kept(place, value):
            settings["init_cfg"] = None

    def _take_arguments(self, key: Key, settings: Any) -> None:
        owner = key[: key.index("init_cfg")] if "init_cfg" in key else key
        for name, value in list(settings.items()):
            if name == "pretrained" and value is True:
                self.downloads.append(Named((*key, name), f"the weights of {type_name(settings)}", owner))
                settings[name] = False
            elif NAMES_WEIGHTS.search(str(name)) and isinstance(value, str):
                settings[name] = value if self._keeps(Named((*key, name), value, owner)) else None

    def _keeps(self, named: Named) -> bool:
        """Notes the checkpoint. Returns whether it stays in the config."""
        if not is_url(named.source):
            self.present.append(named._replace(file=os.path.realpath(os.path.expanduser(named.source))))
            return True
        try:
            file = _local_copy(named.source)
        except KeyError as error:
            known = _names_in_zoo(error)
            if known:
                self.unknown.append(UnknownZooName(named.source, named.key, known))
                return True
            file = None
        except Exception:  # A release that resolves its names in another way.
            file = None
        if file is None:
            self.downloads.append(named)
        else:
            self.present.append(named._replace(file=os.path.realpath(file)))
        return file is not None


def _is_pretrained_init(settings: Any) -> bool:
    return type_name(settings).startswith("Pretrained")


def _local_copy(source: str) -> str | None:
    """The file in torch's download cache, if it is there."""
    url = _url_in_zoo(source) if source.startswith(ZOO_SCHEMES) else source
    if not url.startswith(("http://", "https://")):
        return url if os.path.isfile(url) else None
    hub = sys.modules["torch.hub"]
    folder = hub.get_dir() if hasattr(hub, "get_dir") else hub._get_torch_home()  # From torch 1.6.
    file = os.path.join(folder, "checkpoints", os.path.basename(urlparse(url).path))
    return file if os.path.isfile(file) else None


def _url_in_zoo(source: str) -> str:
    """The URL or the path that the framework's own loader makes of a name. It raises KeyError if it has none."""
    module = next(sys.modules[name] for name in CHECKPOINT_MODULES if name in sys.modules)
    loaders = getattr(module, "CheckpointLoader", None)
    load = loaders._get_checkpoint_loader(source) if loaders else module._load_checkpoint

    def stop(url: str, *args: Any, **kwargs: Any) -> None:
        raise _Wanted(url)

    with contextlib.ExitStack() as stack:
        stack.enter_context(_replaced(module, "load_from_http" if loaders else "load_url_dist", stop))
        stack.enter_context(_replaced(module, "mkdir_or_exist", lambda folder: None))
        stack.enter_context(_replaced(module.torch, "load", stop))
        try:
            load(source, "cpu")
        except _Wanted as wanted:
            return str(wanted)
    return source


@contextlib.contextmanager
def _replaced(owner: Any, name: str, stand_in: object) -> Iterator[None]:
    real = getattr(owner, name)
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        setattr(owner, name, real)


def _names_in_zoo(error: KeyError) -> list[str]:
    """The list in which the loader looked in vain. It is empty if the error is of something else."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    variables = frames[-1].f_locals
    return sorted(variables.get("model_urls", ())) if variables.get("model_name") in error.args else []
