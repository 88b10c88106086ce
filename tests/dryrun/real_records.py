"""Builds a config's real datasets, and has the dry run's code read their records. See tests/oracle.py."""

import sys
from dataclasses import make_dataclass
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

sys.path[:0] = ["", str(Path(__file__).parents[2])]

from cfglint.guest import wire  # noqa: E402
from cfglint.guest.dry_run.records import send_records  # noqa: E402
from cfglint.guest.record_messages import Records  # noqa: E402
from cfglint.guest.sandbox.inputs import Inputs  # noqa: E402

Request = make_dataclass("Request", ["wanted", "seconds", "scans"])


def _datasets(package, uses_mmengine):
    if uses_mmengine:
        config = import_module("mmengine").Config.fromfile("config.py")
        import_module("mmengine.registry").init_default_scope(package)
        build = import_module(f"{package}.registry").DATASETS.build
        return [build(config[f"{split}_dataloader"].dataset) for split in ("train", "val")]
    config, build = import_module("mmcv").Config.fromfile("config.py"), import_module(f"{package}.datasets")
    return [build.build_dataset(config.data.train), build.build_dataset(config.data.val, {"test_mode": True})]


def records(package, uses_mmengine, wanted, seconds):
    """The `Records` that are sent, and the scans that the trial gets, as a line of the wire."""
    train, val = (SimpleNamespace(dataset=dataset) for dataset in _datasets(package, uses_mmengine))
    trainer, sent = SimpleNamespace(train_loader=train, scoring_loader=val, scoring_split="val"), []
    reporter = SimpleNamespace(send=sent.append, enter=lambda *args, **kwargs: None)
    request = send_records(trainer, Request(wire.decode(wanted), seconds, {}), reporter, Inputs("/nowhere"))
    return wire.encode([[message for message in sent if isinstance(message, Records)], request.scans]).decode()
