"""Small jobs for the dry run, and questions to ask of their reports."""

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
