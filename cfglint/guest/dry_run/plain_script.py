"""The script of a job on mmengine where neither the project nor its framework has one."""

import argparse
from pathlib import Path

from mmengine.config import Config
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("config")
    parser.add_argument("checkpoint", nargs="?")
    parser.add_argument("--launcher", default="none")
    arguments = parser.parse_args()
    config = Config.fromfile(arguments.config)
    config.launcher = arguments.launcher
    config.setdefault("work_dir", str(Path("work_dirs", Path(arguments.config).stem)))
    runner = RUNNERS.build(config) if "runner_type" in config else Runner.from_cfg(config)
    if arguments.checkpoint:
        runner.test()
    else:
        runner.train()
