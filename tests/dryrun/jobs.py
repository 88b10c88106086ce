"""Small jobs for the dry run, and questions to ask of their reports."""

import pytest
from support import only

import cfglint

TORCH_ONLY = "_base_ = 'sample_configs/torch_only.py'\n"


def with_hook(body, base=TORCH_ONLY):
    """The files of a job whose own hook runs this before each step."""
    hook = (
        "import os, time, torch, urllib.request\n"
        "from mmengine.hooks import Hook\nfrom mmengine.registry import HOOKS\n"
        "@HOOKS.register_module()\nclass Own(Hook):\n"
        f"    def before_train_iter(self, runner, batch_idx, data_batch):\n        {body}\n"
    )
    imports = "custom_imports = dict(imports=['sample_configs.torch_only_parts', 'own'])\n"
    return base + imports + "custom_hooks = [dict(type='Own')]\n", {"own.py": hook}


def statuses(report):
    return [run.status for run in report.dry_runs]


def why_skipped(report, what="dry run"):
    return next(skipped.why for skipped in report.skipped if skipped.what == what)


def torch_only_twins_hold(python, device):
    configs = ["sample_configs/broken/torch_only.py", "sample_configs/torch_only.py"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # From torch 2.6, mmengine needs it to resume.
        report = cfglint.lint(configs, python=python, device=device)
        again = cfglint.lint(configs[1], python=python, device=device)
    assert [(run.device, run.remembered) for run in again.dry_runs] == [(device, True)]
    finding = only(report)
    assert [(run.status, run.device) for run in report.dry_runs] == [("failed", device), ("passed", device)]
    assert finding.summary == "label 3 reaches nll_loss, which has 3 classes (0 to 2)"
    assert (finding.key, finding.file, finding.line) == ("model.head.num_classes", finding.config, 4)
    assert "labels/train/00" in finding.message
    assert "torch_only_parts.py" in finding.traceback[-1]
    assert "saw the labels of 6 of 6 train samples through the dataset object" in report.dry_runs[1].notes
    assert report.dry_runs[1].peak_memory_mb > 0
