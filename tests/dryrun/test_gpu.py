"""What only a GPU can show. scripts/gpu_check.sh runs these, in an interpreter with mmdet 3 and mmseg 1."""

import importlib.util
import json
import subprocess
import textwrap
from pathlib import Path

import pytest
from dryrun.jobs import TORCH_ONLY, statuses, torch_only_twins_hold, with_hook
from PIL import Image
from support import only, rules_of

import cfglint
from cfglint.report.summary import describe_dry_run

pytestmark = pytest.mark.gpu

FULL_SIZE = """
_base_ = 'mmdet::cascade_rcnn/cascade-rcnn_r50_fpn_1x_coco.py'
for head in _base_.model.roi_head.bbox_head:
    head.num_classes = 2
del head
split = dict(data_root='large/', ann_file='boxes.json', data_prefix=dict(img=''))
split['metainfo'] = dict(classes=('person', 'bicycle'))
train_dataloader = dict(dataset=split)
val_dataloader = dict(dataset=split)
val_evaluator = dict(ann_file='large/boxes.json')
test_dataloader = test_evaluator = test_cfg = None
"""
TRAINING = """
    import torch
    model = torch.nn.Linear(2, 3).cuda()
    forward = torch.nn.DataParallel(model) if {is_parallel} else model
    optimiser, scaler = torch.optim.AdamW(model.parameters(), fused=True), torch.cuda.amp.GradScaler(2.0**30)
    while True:
        optimiser.zero_grad()
        with torch.autocast('cuda'):
            loss = torch.nn.functional.cross_entropy(forward(torch.ones(4, 2).cuda()), torch.ones(4).long().cuda())
        scaler.scale(loss * {factor}).backward()
        scaler.step(optimiser)
        scaler.update()
"""
FILL_THE_GPU = "torch.empty(torch.cuda.get_device_properties(0).total_memory, dtype=torch.uint8, device='cuda')"


@pytest.fixture
def on_gpu(check, gpu_python):
    def run(config, files=None, **options):
        return check(config, files, python=gpu_python, dry_run=True, static=False, **options)

    return run


@pytest.fixture
def frameworks():
    if not all(map(importlib.util.find_spec, ("mmcv", "mmdet", "mmseg"))):
        pytest.skip("this interpreter lacks mmcv, mmdet or mmseg")


@pytest.fixture
def full_size(project, frameworks):
    """Stock Cascade R-CNN, on images of 1333 x 800."""
    Path("large").mkdir()
    images = [{"id": number, "file_name": f"{number}.jpg", "width": 1333, "height": 800} for number in range(2)]
    for image in images:
        Image.effect_noise((1333, 800), 64).convert("RGB").save(Path("large", image["file_name"]))
    box = {"bbox": [100, 100, 400, 300], "area": 120_000, "iscrowd": 0}
    boxes = [{**box, "id": number + 1, "image_id": number, "category_id": number + 1} for number in range(2)]
    categories = [{"id": 1, "name": "person"}, {"id": 2, "name": "bicycle"}]
    Path("large/boxes.json").write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}))
    return FULL_SIZE


def test_full_size_cascade_rcnn(on_gpu, full_size):
    report = on_gpu(full_size)
    assert (report.findings, statuses(report)) == ([], ["passed"])
    (run,) = report.dry_runs
    print(f"full-size Cascade R-CNN, {run.seconds} s in all: {describe_dry_run(run)}")
    assert (run.device, run.peak_memory_mb > 2000) == ("cuda:0", True)


def test_the_peak_is_at_the_largest_scale(on_gpu, full_size):
    def peak(scales):
        resize = f"dict(type='RandomChoiceResize', scales={scales}, keep_ratio=True)"
        return on_gpu(f"{full_size}_base_.train_dataloader.dataset.pipeline[2] = {resize}\n").dry_runs[0].peak_memory_mb

    assert peak("[(333, 200)] * 99 + [(1333, 800)]") == pytest.approx(peak("[(1333, 800)]"), rel=0.1)


def test_the_peak_holds_the_optimisers_state_under_amp_and_accumulation(on_gpu):
    """400 MB each of weights and gradients, and twice that of AdamW's state."""
    large = TORCH_ONLY + "model = dict(channels=1_000, head=dict(in_channels=1_000, num_classes=100_000))\n"
    config, files = with_hook(
        "data_batch.update(images=data_batch['images'][..., :2, :2], labels=data_batch['labels'][..., :2, :2])",
        large + "optim_wrapper = dict(type='AmpOptimWrapper', accumulative_counts=16)\n",
    )
    report = on_gpu(config, files)
    assert (statuses(report), report.dry_runs[0].peak_memory_mb > 1500) == (["passed"], True)


def test_alone_a_sharded_job_may_have_enough_memory(on_gpu):
    zero = "optim_wrapper = dict(optimizer=dict(type='ZeroRedundancyOptimizer', optimizer_type='AdamW'))\n"
    finding = only(on_gpu(*with_hook(FILL_THE_GPU, TORCH_ONLY + zero), gpus=2))
    assert (finding.rule, finding.severity) == ("dry-run-out-of-memory", "warning")
    assert "shards the optimiser's state" in finding.message


def test_a_bad_label_is_named(project, gpu_python):
    torch_only_twins_hold(gpu_python, "cuda:0")


@pytest.mark.parametrize("sample", ["cascade_rcnn", "voc_retinanet", "segmenter"])
def test_the_samples_pass_with_mixed_precision(project, gpu_python, frameworks, sample):
    amp = ["optim_wrapper.type=AmpOptimWrapper"]
    report = cfglint.lint(f"sample_configs/{sample}.py", python=gpu_python, device="cuda", cfg_options=amp)
    assert (report.verdict, statuses(report)) == ("passed", ["passed"])


def test_an_assert_that_gets_past_the_guard_fails_the_job(on_gpu):
    finding = only(on_gpu(*with_hook("torch.ones(2).cuda().take(torch.tensor([5]).cuda()).item()")))
    assert (finding.rule, finding.severity) == ("dry-run-crash", "error")
    assert "device-side assert" in finding.summary


def test_streams_pinned_memory_and_a_process_group_work(on_gpu):
    body = (
        "batch = torch.ones(1).pin_memory().cuda(non_blocking=True); batch.record_stream(torch.cuda.Stream()); "
        "torch.distributed.all_reduce(batch)"
    )
    report = on_gpu(*with_hook(body), distributed=True)
    assert (report.findings, statuses(report)) == ([], ["passed"])
    assert "the guard left indexing unchecked" not in report.dry_runs[0].notes


def test_a_job_whose_gpu_is_gone_fails(on_gpu, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "can't start CUDA" in only(on_gpu(TORCH_ONLY, has_allocated_gpu=True)).summary


def test_alone_out_of_memory_is_certain_only_on_a_gpu_of_its_own(on_gpu, gpu_python):
    assert rules_of(on_gpu(*with_hook(FILL_THE_GPU))) == ["error dry-run-out-of-memory"]
    hold = "import torch; held = torch.empty(2 << 30, dtype=torch.uint8, device='cuda'); print(flush=True); input()"
    with subprocess.Popen([gpu_python, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        assert rules_of(on_gpu(*with_hook(FILL_THE_GPU))) == ["warning dry-run-out-of-memory"]


@pytest.mark.parametrize(
    ("is_parallel", "factor", "verdict"), [(False, 1, "passed"), (False, "torch.nan", "failed"), (True, 1, "passed")]
)
def test_a_script_with_a_loss_scaler(cli, gpu_python, is_parallel, factor, verdict):
    """With two GPUs or more, the last one shows that DataParallel doesn't deadlock."""
    Path("train.py").write_text(textwrap.dedent(TRAINING.format(is_parallel=is_parallel, factor=factor)))
    done = cli("run", "--format", "json", "--steps", "2", "--timeout", "90", "--", gpu_python, "train.py")
    assert done.json["verdict"] == verdict, done.stderr
