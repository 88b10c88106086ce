"""The dry run goes through the job's own script."""

import pytest
from dryrun.jobs import TORCH_ONLY, statuses, why_skipped
from support import only, stock

SCRIPT = """
import argparse, os, torch
from mmengine.config import Config
from mmengine.runner import Runner
parser = argparse.ArgumentParser()
parser.add_argument('config')
{arguments}
args = parser.parse_args()
cfg = Config.fromfile(args.config)
cfg.work_dir = 'work'
{edits}
runner = Runner.from_cfg(cfg)
{set_up}
runner.train()
raise SystemExit('the dry run went on past training')
"""
THREE_CLASSES = TORCH_ONLY + "model = dict(head=dict(num_classes=3))\n"
DETECTOR = """
_base_ = '{configs}/retinanet/retinanet_r18_fpn_1x_coco.py'
model = dict(
    backbone=dict(base_channels=8, stem_channels=8),
    neck=dict(in_channels=[8, 16, 32, 64], out_channels=8),
    bbox_head=dict(in_channels=8, feat_channels=8, stacked_convs=1))
root = 'sample_configs/data/coco/'
split = dict(classes=('disc', 'square', 'wedge'), img_prefix=root + 'images')
data = dict(train=dict(split, ann_file=root + 'train.json'), val=dict(split, ann_file=root + 'train.json'))
"""
# As scripts of 2020 are: a GPU is taken for granted, and the runner is told the length as it is run.
# It also builds a teacher, whose config is not the job's.
OLD_SCRIPT = """
import sys, torch
from mmcv import Config
from mmcv.parallel import MMDataParallel
from mmcv.runner import EpochBasedRunner, build_optimizer
from mmdet.datasets import build_dataloader, build_dataset
from mmdet.models import build_detector
from mmdet.utils import get_root_logger
cfg = Config.fromfile(sys.argv[1])
def build_teacher():
    cfg = Config.fromfile('teacher.py')
    return build_detector(cfg.model)
teacher = build_teacher()
dataset = build_dataset(cfg.data.train)
cfg.model.bbox_head.num_classes = len(dataset.CLASSES) - 1
model = MMDataParallel(build_detector(cfg.model).cuda(0), device_ids=[0])
runner = EpochBasedRunner(model, None, build_optimizer(model, cfg.optimizer), 'work', get_root_logger())
runner.register_training_hooks(cfg.lr_config, cfg.optimizer_config)
runner.run([build_dataloader(dataset, 2, 0, dist=False)], cfg.workflow, 12)
"""


def script(arguments="", edits="", set_up=""):
    return {"train.py": SCRIPT.format(arguments=arguments, edits=edits, set_up=set_up)}


def test_the_script_gets_the_jobs_arguments_and_its_edits_count(dry_run):
    files = script(
        arguments="parser.add_argument('--classes', type=int, required=True)",
        edits="cfg.model.head.num_classes = args.classes",
        set_up=(
            "state = dict(meta=dict(epoch=1, iter=3), message_hub={}, optimizer={})\n"
            "torch.save(dict(state, state_dict=runner.model.state_dict()), 'work/last.pth')\n"
            "runner.resume('work/last.pth')"
        ),
    )
    report = dry_run(THREE_CLASSES, files, command=["config.py", "--classes", "4"])
    assert (report.findings, statuses(report)) == ([], ["passed"])
    assert "first step" in why_skipped(report, "resuming")


@pytest.mark.parametrize(
    ("files", "why"),
    [
        (
            script(arguments="parser.add_argument('--fold', required=True)", edits="cfg.randomness = dict(seed=1)"),
            "it needs other arguments than the config",
        ),
        (
            script(edits="while True: torch.ones(1, requires_grad=True).sum().backward()"),
            "it trains without a runner of mmengine or mmcv",
        ),
    ],
    ids=["argument", "own loop"],
)
def test_a_script_that_a_config_cannot_drive_still_lends_its_imports(dry_run, files, why):
    files = {"train.py": "import sample_configs.torch_only_parts\n" + files["train.py"]}
    report = dry_run(THREE_CLASSES + "custom_imports = None\n", files)
    assert (only(report).severity, only(report).key) == ("error", "model.head.num_classes")
    assert why_skipped(report, "the run of train.py").startswith(f"{why}, so")


def test_a_spawned_training_and_a_runners_own_ending_stay_in_the_dry_run(dry_run):
    source = (
        "import sys, torch\nfrom mmengine.config import Config\nfrom mmengine.runner import Runner\n"
        "class Own(Runner):\n    def train(self):\n        super().train()\n        open('work/epoch_2.pth')\n"
        "def work(rank, file):\n    cfg = Config.fromfile(file)\n    cfg.work_dir = 'work'\n"
        "    Own.from_cfg(cfg).train()\n"
        "if __name__ == '__main__':\n    torch.multiprocessing.spawn(work, args=(sys.argv[1],), nprocs=2)\n"
    )
    report = dry_run(TORCH_ONLY, {"train.py": source})
    assert (report.findings, statuses(report)) == ([], ["passed"])
    assert "the run of train.py" not in [skipped.what for skipped in report.skipped]


def test_a_launched_script_that_hides_its_crash_does_not_pass(dry_run):
    files = script(edits="print('no such fold'); raise SystemExit")
    report = dry_run(TORCH_ONLY, files, command=["config.py"])
    assert (report.verdict, report.exit_code) == ("incomplete", 2)
    assert why_skipped(report).endswith("it ended without training; its last line was: no such fold")


def test_a_fault_of_the_script_fails_the_job(dry_run):
    finding = only(dry_run(TORCH_ONLY, script(edits="cfg.model.depth = 1 // 0")))
    assert finding.summary == "the job crashes in its script: ZeroDivisionError: integer division or modulo by zero"


def test_a_config_that_cannot_be_dumped_fails_the_job(dry_run):
    finding = only(dry_run(TORCH_ONLY + "extra = dict(rate=lambda step: 0.1)\n"))
    assert finding.severity == "error"
    assert "Failed to format the config file" in finding.summary


def test_rules_judge_an_edit_between_two_builds_and_place_it_in_the_script(dry_run, mm2):
    config = DETECTOR.format(configs=stock(mm2, "mmdet") / "configs")
    report = dry_run(config, {"train.py": OLD_SCRIPT, "teacher.py": config}, python=mm2, static=True)
    (finding,) = (finding for finding in report.findings if finding.severity == "error")
    assert (finding.rule, finding.key) == ("num-classes-mismatch", "model.bbox_head.num_classes")
    assert "num_classes=2" in finding.summary
    assert (finding.file, finding.fix) == ("train.py", None)


def test_a_training_with_no_model_fails_if_it_is_named(dry_run):
    finding = only(dry_run(TORCH_ONLY + "del _base_['model']\n"))
    assert (finding.severity, finding.summary) == ("error", "the job crashes in its script: KeyError: 'model'")
