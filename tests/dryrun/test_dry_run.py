"""The dry run on the real stacks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from dryrun.jobs import TORCH_ONLY, statuses, torch_only_twins_hold, why_skipped, with_hook
from PIL import Image
from support import REPOSITORY, only, rules_of

import cfglint
from cfglint.engine import dry_run_rules as pages
from cfglint.testing import check_examples

TELL = "import socket; socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'%d' % {}, 'listener')"
SEGMENTER = "_base_ = 'sample_configs/segmenter.py'\n"
CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"


@pytest.mark.parametrize("rule", [rule for rule in pages.RULES if "## Wrong" in rule.page], ids=lambda rule: rule.name)
def test_examples_hold(rule, tmp_path, mm3, warm_loader):
    for example in ("wrong", "right"):
        shutil.copytree(REPOSITORY / "sample_configs", tmp_path / example / "sample_configs")
    check_examples(rule.name, rule.page, tmp_path / "wrong", tmp_path / "right", python=mm3, dry_run=True)


@pytest.mark.torch
def test_the_torch_extra_is_enough(project):
    torch_only_twins_hold(sys.executable, "cpu")


@pytest.mark.torch
def test_a_torch_that_refuses_the_jobs_own_checkpoint_is_explained(project):
    finding = only(cfglint.lint(["sample_configs/torch_only.py"], python=sys.executable, device="cpu"))
    assert finding.severity == "warning"
    assert finding.summary.endswith("from its own checkpoint: torch.load refuses the checkpoint")
    assert finding.help.endswith("set TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1")


def test_several_configs_each_get_their_own_dry_run(project, mm3, warm_loader):
    Path("part.py").write_text("model = dict(type='FCNHead')\n")
    configs = ["sample_configs/cascade_rcnn.py", "part.py", "sample_configs/voc_retinanet.py"]
    report = cfglint.lint(configs, python=mm3, static=False)
    assert (report.findings, statuses(report)) == ([], ["passed", "passed"])
    assert "only a part of a job" in why_skipped(report)


def test_one_pixel_in_the_last_of_2000_masks_is_named_despite_the_crop(dry_run):
    images, masks = (Path("sample_configs/data/masks", kind, "train") for kind in ("images", "labels"))
    mask = np.arange(400 * 400, dtype=np.uint32).reshape(400, 400) // 40_000
    Image.new("RGB", (400, 400)).save("image.jpg")
    Image.fromarray(mask.astype(np.uint8)).save("mask.png")
    for number in range(6, 2000):
        os.link("image.jpg", images / f"x{number:04}.jpg")
        shutil.copy("mask.png", masks / f"x{number:04}.png")
    assert statuses(dry_run(SEGMENTER)) == ["passed"]
    mask[-1, -1] = 7
    Image.fromarray(mask.astype(np.uint8)).save(masks / "x1999.png")
    finding = only(dry_run(SEGMENTER))
    assert finding.message.startswith(
        f"label 7 reaches nll_loss, which has 4 classes (0 to 3); found in {masks}/x1999.png;"
    )
    assert finding.key == "model.decode_head.num_classes"


def test_a_label_that_only_a_trained_head_predicts_reaches_the_evaluator(dry_run):
    config = CASCADE + "for head in _base_.model.roi_head.bbox_head:\n    head.num_classes = 4\n"
    finding = only(dry_run(config + "del head\nmodel = dict(test_cfg=dict(rcnn=dict(max_per_img=1)))\n"))
    assert finding.summary.endswith("evaluating the val predictions: IndexError: list index out of range")
    assert finding.key == "val_evaluator"
    assert "bbox_head.2.num_classes is 4, and val_dataloader.dataset.metainfo.classes gives 3" in finding.message


def test_it_adapts_the_job_and_leaves_nothing_behind(dry_run, project, monkeypatch, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    config = CASCADE + (
        "work_dir = 'work'\nload_from = 'torchvision://resnet18'\n"
        "model = dict(backbone=dict(norm_cfg=dict(type='SyncBN'),\n"
        "    init_cfg=dict(type='Pretrained', checkpoint='torchvision://resnet18')))\n"
        "optim_wrapper = dict(type='AmpOptimWrapper', loss_scale='dynamic')\n"
        "visualizer = dict(type='DetLocalVisualizer', vis_backends=[dict(type='WandbVisBackend')])\n"
        "default_hooks = dict(checkpoint=dict(type='CheckpointHook', out_dir='saved', save_best='auto'))\n"
        "val_evaluator = dict(outfile_prefix='results/val', ann_file='/staged/coco/val.json')\n"
        "train_dataloader = dict(dataset=dict(data_root='/staged', ann_file='coco/train.json',\n"
        "    data_prefix=dict(img='coco/images/')))\n"
    )
    (project / "wandb.py").touch()
    before = {*project.rglob("*"), project / "config.py"}
    report = dry_run(config, path_map={"/staged/coco": "sample_configs/data/coco"})
    assert (report.findings, statuses(report)) == ([], ["passed"])
    assert "random weights in place of 2 downloads" in report.dry_runs[0].notes
    assert "WandbVisBackend" in {skipped.what for skipped in report.skipped}
    assert "float32" in why_skipped(report, "mixed precision")
    assert set(project.rglob("*")) == before
    assert [path for path in scratch.rglob("*") if path.is_file()] == []


@pytest.fixture
def heard(project):
    """A socket for a hook to talk to, with `TELL`, since it can write no file."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("listener")
        listener.settimeout(120)
        yield listener


def test_a_crash_at_a_shrunken_size_counts_only_if_the_true_size_has_it(dry_run, heard):
    resizing = "_base_.train_dataloader.dataset.pipeline.insert(2, dict(type='Resize', scale=(512, 512)))\n"
    check = f"width = data_batch['inputs'][0].shape[-1]; {TELL.format('width')}; assert width == 48"
    report = dry_run(*with_hook(check, SEGMENTER + resizing))
    assert (report.findings, statuses(report)) == ([], ["passed"])
    assert (heard.recv(99), heard.recv(99)) == (b"24", b"48")


def test_the_network_is_not_used_and_not_blamed(dry_run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        report = dry_run(*with_hook(f"urllib.request.urlopen('http://127.0.0.1:{server.getsockname()[1]}', timeout=1)"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (report.exit_code, report.findings, report.dry_runs) == (2, [], [])
    assert "network" in why_skipped(report)


def test_what_needs_a_gpu_is_skipped_and_a_named_device_makes_that_exit_2(dry_run):
    report = dry_run(*with_hook("torch.ones(1).cuda(); torch.ones(1, device='cuda')"), device="cpu")
    assert (report.exit_code, report.findings, report.dry_runs) == (2, [], [])
    assert "it needs a GPU" in why_skipped(report)


def test_a_loss_that_is_broken_only_on_the_cpu_is_not_blamed(dry_run):
    report = dry_run(SEGMENTER + "model = dict(decode_head=dict(loss_decode=dict(type='FocalLoss')))", device="cpu")
    assert report.findings == []
    assert "FocalLoss has a bug on the CPU" in why_skipped(report)


def test_a_named_gpu_never_falls_back_to_the_cpu(dry_run):
    report = dry_run(TORCH_ONLY, device="cuda:1")
    assert (report.exit_code, report.dry_runs) == (2, [])
    assert "there is no device cuda:1" in report.failures[0]


def test_a_process_that_dies_is_explained_from_its_output(dry_run):
    line = "Loss.cu:240: nll_loss_forward_reduce_cuda_kernel_2d: block: [0,0,0], thread: [1,0,0] Assertion"
    finding = only(dry_run(*with_hook(f"print('{line} `t >= 0 && t < n_classes` failed.', flush=True); os.abort()")))
    assert finding.summary == "the job's process was killed by SIGABRT in a training step"
    assert "likely cause" in finding.message
    assert "own.py" in finding.traceback[-1]


def test_the_time_limit_leaves_the_check_incomplete(dry_run):
    report = dry_run(*with_hook("time.sleep(600)"), dry_run_timeout=0.2)
    assert (rules_of(report), report.exit_code, report.dry_runs) == (["warning dry-run-timeout"], 2, [])
    assert "--dry-run-timeout" in why_skipped(report)


@pytest.mark.parametrize(("gpus", "found"), [(1, ["error dry-run-batch-of-one"]), (2, [])])
def test_the_number_of_gpus_settles_a_last_batch_of_one(dry_run, gpus, found):
    assert rules_of(dry_run(TORCH_ONLY + "train_dataloader = dict(batch_size=5)\n", gpus=gpus)) == found


def test_a_config_that_only_tests_is_run_and_a_comment_suppresses_its_finding(dry_run):
    config = TORCH_ONLY + (
        "test_dataloader, test_cfg = _base_.val_dataloader, dict()\n"
        "test_evaluator = dict(type='Absent')  # cfglint: ignore[dry-run-crash]\n"
        "train_dataloader = train_cfg = optim_wrapper = val_dataloader = val_cfg = val_evaluator = None\n"
    )
    report = dry_run(config)
    assert (report.findings, statuses(report)) == ([], ["failed"])
    assert statuses(dry_run(config.replace("Absent", "PixelAccuracy"), dry_run_prefix="env -i")) == ["passed"]


def test_a_metric_that_needs_the_whole_split_gets_it(dry_run):
    metric = (
        "from sample_configs.torch_only_parts import *\n@METRICS.register_module()\nclass Whole(PixelAccuracy):\n"
        "    def compute_metrics(self, results):\n        assert len(results) == 6\n        return {}\n"
    )
    config = TORCH_ONLY + (
        "custom_imports = dict(imports=['whole'])\nval_evaluator = dict(type='Whole')\n"
        "val_dataloader = dict(dataset=dict(split='train'))\n"
    )
    report = dry_run(config, {"whole.py": metric})
    assert (report.findings, statuses(report)) == ([], ["passed"])


def test_ctrl_c_leaves_no_worker(project, mm3, interruptible, heard):
    config, files = with_hook(TELL.format("os.getpid()") + "; time.sleep(600)")
    for name, text in {"config.py": config, **files}.items():
        Path(name).write_text(text)
    with subprocess.Popen([sys.executable, "-m", "cfglint", "config.py", "--python", mm3]) as process:
        worker = int(heard.recv(99))
        process.send_signal(signal.SIGINT)
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_the_optimiser_steps_however_long_the_job_accumulates(dry_run):
    wrapper = "optim_wrapper = dict(accumulative_counts=16, clip_grad=dict(max_norm=1, norm='two'))\n"
    assert "unexpected keyword argument 'norm'" in only(dry_run(TORCH_ONLY + wrapper)).summary
