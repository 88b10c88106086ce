import sys
from dataclasses import FrozenInstanceError

import pytest

from cfglint.frameworks.reading import read
from cfglint.linter import Linter
from cfglint.options import Options

CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"


def test_reading_leaves_the_planned_job_as_it_was(project, warm_loader):
    (project / "config.py").write_text(CASCADE + "_base_.train_dataloader.dataset.indices = 1")
    with Linter(Options(python=sys.executable, dry_run=False)) as linter:
        planned = linter.builder.build(linter.loader.load("config.py"))
        job = read(planned, linter.scanner, linter.environment)
    assert (planned.datasets[0].labels, planned.gaps) == (None, ())
    assert job.datasets[0].labels.kept_samples.sum() == 1
    assert [gap.why for gap in job.gaps] == ["`indices` takes only a part of it"]
    with pytest.raises(FrozenInstanceError):
        job.datasets[0].source = None


def test_what_a_plugins_rule_skips_is_reported_once(check):
    plugin = """
from cfglint.plugin import rule

@rule("quota")
def quota(job):
    for dataset in job.datasets:
        job.skip("the disk quota", "it is not known here")
    return []
"""
    report = check(CASCADE, {"quota_plugin.py": plugin}, plugins=["quota_plugin.py"])
    assert [gap.why for gap in report.skipped if gap.what == "the disk quota"] == ["it is not known here"]
