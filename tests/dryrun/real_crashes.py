"""Runs in the mm3 stack. Each question gets a fork, so that many dry runs share one import of the frameworks."""

import gc
import multiprocessing
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import mmdet.engine
import mmdet.models
import mmdet.visualization  # noqa: F401
import torch
from mmengine.config import Config
from mmengine.runner import Runner

GUEST = Path(__file__).parents[2] / "cfglint" / "guest"
sys.modules["guest"] = type(sys)("guest")
sys.modules["guest"].__path__ = [str(GUEST)]

from guest.dry_run import batches, provenance  # noqa: E402
from guest.dry_run.mmengine_trainer import MMEngineTrainer  # noqa: E402
from guest.dry_run.reporter import Reporter  # noqa: E402
from guest.dry_run.trial import Trial  # noqa: E402
from guest.stack import crash_of  # noqa: E402
from guest.wire import encode  # noqa: E402


def _run(file, answers):
    sys.path.insert(0, os.getcwd())
    torch.set_num_threads(1)
    messages = []
    reporter, config = Reporter(SimpleNamespace(send=messages.append)), Config.fromfile(file)
    config.merge_from_dict({"work_dir": "work", "randomness.seed": 0, "log_level": "ERROR"})
    object.__setattr__(config, "_format_python_code", False)
    text = config.pretty_text
    provenance.record(config._cfg_dict)
    assert config.pretty_text == text
    Runner._log_env = lambda runner, settings: None
    try:
        reporter.enter("build")
        trainer = MMEngineTrainer(Runner.from_cfg(config), reporter, must_train=True)
        request = SimpleNamespace(scans={}, gpus=2, distributed=False, has_launcher=False, seconds=60, sample_seconds=0)
        Trial(trainer, request, reporter).run()
    except Exception as error:
        messages.append(crash_of(error, reporter.stage, reporter.model))
    answers.send(encode(messages).decode())


def messages_of(config):
    """What the worker would send, as it would encode it."""
    gc.freeze()  # Or each fork would copy the pages of every object.
    processes = multiprocessing.get_context("fork")
    ours, theirs = processes.Pipe()
    processes.Process(target=_run, args=(config, theirs)).start()
    theirs.close()
    return ours.recv()


def smallest_size(size, samples, attributes):
    model = torch.nn.Module()
    vars(model).update(attributes)
    return batches.smallest_size(model, size, samples)
