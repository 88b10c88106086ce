"""Trains a config in the framework's interpreter. See tests/oracle.py."""

import os
import runpy
import sys
import uuid


def train():
    from mmengine.config import Config
    from mmengine.runner import Runner

    sys.path.append(os.getcwd())
    config = Config.fromfile("config.py")
    config.setdefault("work_dir", "work")
    config.log_level = "ERROR"
    config.setdefault("randomness", {"seed": 0})
    config.experiment_name = uuid.uuid4().hex  # Runners of one name and second would share a default scope.
    Runner.from_cfg(config).train()


def train_with_mmdet_2():
    import mmdet

    script = os.path.join(os.path.dirname(mmdet.__file__), ".mim/tools/train.py")
    sys.argv = [script, "config.py", "--work-dir", "work", "--seed", "0"]
    runpy.run_path(script, run_name="__main__")
