"""Runs in either stack. Each question gets a fork, so that many jobs share one import of the frameworks."""

import functools
import gc
import importlib.util
import multiprocessing
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import torch

GUEST = Path(__file__).parents[2] / "cfglint" / "guest"
sys.modules["guest"] = type(sys)("guest")
sys.modules["guest"].__path__ = [str(GUEST)]

from guest import wire  # noqa: E402
from guest.dry_run.handover import Handover  # noqa: E402
from guest.dry_run.mmengine_start import watch_mmengine  # noqa: E402
from guest.dry_run.reporter import Reporter  # noqa: E402
from guest.dry_run.weights_names import Names  # noqa: E402
from guest.protocol import Observation  # noqa: E402
from guest.request import Program, Request  # noqa: E402

torch.set_num_threads(1)
if importlib.util.find_spec("mmengine"):  # Or each fork would import these again.
    for name in ("mmengine.runner", "mmengine.visualization", "mmdet.models", "mmdet.engine", "torchvision"):
        importlib.import_module(name)
else:
    importlib.import_module("mmcv.runner")


def forked(question):
    @functools.wraps(question)
    def ask(**arguments):
        answers, sender = multiprocessing.Pipe(duplex=False)

        def answer():
            sys.path.insert(0, os.getcwd())
            os.environ["TORCH_HOME"] = "cache"
            sender.send(question(**arguments))

        gc.freeze()  # Or each fork would copy the pages of every object.
        child = multiprocessing.get_context("fork").Process(target=answer)
        child.start()
        sender.close()
        return answers.recv()

    return ask


def runner_of(file, **settings):
    from mmengine.config import Config
    from mmengine.runner import Runner

    config = Config.fromfile(file)
    object.__setattr__(config, "_format_python_code", False)
    config.update(work_dir="work", log_level="ERROR", **settings)
    Runner._log_env = Runner.dump_config = lambda *args: None  # They take most of a tiny job's time.
    return Runner.from_cfg(config)


@forked
def execute(code):
    """With `runner_of` at hand. Returns the name of what it raises, or else its variable `result`."""
    variables = {"torch": torch, "runner_of": runner_of}
    try:
        exec(code, variables)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return variables.get("result")


class Started(BaseException):
    pass


@forked
def observe(checkpoint=None, edits=None):
    """What the dry run has seen of config.py by its first step, as it sends that. `edits` are the script's."""
    sent = []

    def finish(make_trainer):
        make_trainer()
        raise Started

    overrides = [f"load_from={checkpoint}"] if checkpoint else []
    request = Request("config.py", "mmdet", True, Program(), overrides, {}, None, None, {}, checkpoint=checkpoint)
    handover = Handover(request, Reporter(SimpleNamespace(send=sent.append)), "scratch", True, finish)
    handover.watch_loading()
    watch_mmengine(handover)
    try:
        runner = runner_of("config.py", **(edits or {}))
        runner.test() if checkpoint else runner.train()
    except (Started, KeyError):
        return [wire.encode(message).decode() for message in sent if isinstance(message, Observation)]


@forked
def sort_names(sources):
    """For each: "present", "download" or "unknown"."""
    names = Names({"model": {str(position): {"pretrained": source} for position, source in enumerate(sources)}})
    kinds = {"present": names.present, "download": names.downloads, "unknown": names.unknown}
    return {one.source: kind for kind, found in kinds.items() for one in found}
