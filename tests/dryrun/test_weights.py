"""What loads from a checkpoint, resuming, and test jobs, as the real frameworks have them."""

from dataclasses import replace
from pathlib import Path

import pytest
from dryrun.jobs import TORCH_ONLY, statuses, why_skipped
from oracle import Oracle, job_of
from support import only, stock

from cfglint.engine.plugins import load_built_in
from cfglint.engine.runner import check_job
from cfglint.engine.selection import Selection
from cfglint.guest import wire
from cfglint.options import Options
from cfglint.plugin import Weights

RULES = {name: rule for name, rule in load_built_in().rules.items() if ".weights." in rule.origin}
SCRIPT = Path(__file__).with_name("real_weights.py")
PARTS = """
import torch
from mmcv.cnn import fuse_conv_bn
from mmengine.hooks import Hook
from mmengine.model import BaseModule
from mmengine.registry import HOOKS, MODELS
from sample_configs.torch_only_parts import MaskFolder, TinySegmenter
MaskFolder.METAINFO = dict(classes=('sky', 'road', 'tree', 'car'))

@MODELS.register_module()
class WithBackbone(TinySegmenter):
    def __init__(self, backbone, **arguments):
        super().__init__(**arguments)
        self.backbone = MODELS.build(backbone)

@HOOKS.register_module()
class Fuse(Hook):
    def before_train(self, runner):
        fuse_conv_bn(runner.model.backbone)

@MODELS.register_module()
class Own(BaseModule):
    def __init__(self, way, init_cfg):
        super().__init__(init_cfg)
        self.way, self.layer = way, torch.nn.Linear(8, 8)
        if way == 'adapted':
            self.library = torch.nn.Linear(64, 64).requires_grad_(False)
        if way == 'too early':
            self.load_state_dict(torch.load(init_cfg['checkpoint']))

    def init_weights(self):
        self.layer.reset_parameters()
        if self.way == 'by hand':
            self.layer.weight.data.copy_(torch.load(self.init_cfg['checkpoint'])['layer.weight'])
        elif self.way == 'adapted':
            self.load_state_dict(torch.load(self.init_cfg['checkpoint']), strict=False)
        elif self.way == 'filtered':
            saved = {'own.' + name: value for name, value in torch.load(self.init_cfg['checkpoint']).items()}
            self.load_state_dict({name: saved.get(name, value) for name, value in self.state_dict().items()})
"""
BASE = (
    TORCH_ONLY
    + "custom_imports = dict(imports=['parts'])\n"
    + "test_dataloader, test_evaluator, test_cfg = _base_.val_dataloader, _base_.val_evaluator, dict()\n"
    + "param_scheduler = dict(type='LinearLR', start_factor=0.1, end=2)\n"
    + "default_hooks = dict(checkpoint=dict(type='CheckpointHook', interval=1))\n"
)
RESNET = "type='mmdet.ResNet', depth=18, base_channels=4, stem_channels=4"
SWIN = "type='mmdet.SwinTransformer', embed_dims=8, depths=(1, 1), num_heads=(1, 1), strides=(4, 2), out_indices=(0,)"
MAKE_FILES = f"""
import os, shutil
from mmengine.registry import MODELS
runner = runner_of('config.py')
runner.train()
for name in ('epoch_1.pth', 'epoch_2.pth'):
    shutil.copy('work/' + name, name)
shutil.rmtree('work')
saved = torch.load('epoch_1.pth')
whole = saved['state_dict']
resnet = MODELS.build(dict({RESNET})).state_dict()
swin = MODELS.build(dict({SWIN})).state_dict()
official = {{
    name.replace('stages', 'layers').replace('attn.w_msa.', 'attn.').replace('ffn.layers.0.0.', 'mlp.fc1.')
        .replace('ffn.layers.1.', 'mlp.fc2.').replace('projection', 'proj'): value
    for name, value in swin.items()
}}
reordered = dict(saved['meta'], dataset_meta=dict(classes=('road', 'sky', 'tree', 'car')))
files = {{
    'best.pth': {{key: value for key, value in saved.items() if key not in ('optimizer', 'param_schedulers')}},
    'published.pth': dict(state_dict=whole),
    'reordered.pth': dict(state_dict=whole, meta=reordered),
    'resnet.pth': resnet,
    'nested.pth': dict(model=resnet, epoch=3),
    'detector.pth': dict(state_dict={{**whole, **{{'backbone.' + name: value for name, value in resnet.items()}}}}),
    'resnet50.pth': MODELS.build(dict(dict({RESNET}), depth=50)).state_dict(),
    'swin.pth': dict(model=official),
    'linear.pth': {{'layer.' + name: value for name, value in torch.nn.Linear(8, 8).state_dict().items()}},
    'cache/hub/checkpoints/resnet18-f37072fd.pth': resnet,
}}
os.makedirs('cache/hub/checkpoints')
for name, content in files.items():
    torch.save(content, name)
"""


def backbone(settings, checkpoint=None):
    init_cfg = f"dict(type='Pretrained', checkpoint={checkpoint!r})" if checkpoint else "None"
    return f"model = dict(type='WithBackbone', backbone=dict(dict({settings}), init_cfg={init_cfg}))\n"


@pytest.fixture(scope="module")
def real(mm3):
    with Oracle(mm3, SCRIPT) as oracle:
        yield oracle


@pytest.fixture(scope="module")
def files(real, tmp_path_factory):
    """A folder with the parts and the checkpoints."""
    folder = tmp_path_factory.mktemp("weights")
    (folder / "sample_configs").symlink_to(Path(__file__).parents[2] / "sample_configs")
    (folder / "parts.py").write_text(PARTS)
    (folder / "config.py").write_text(BASE)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert real.ask("execute", code=MAKE_FILES) is None
    return folder


@pytest.fixture
def judge(real, files, monkeypatch, warm_loader):
    """`judge(config_text)` gives the findings of the rules about weights, and the job that they judged."""
    monkeypatch.chdir(files)

    def run(config, **arguments):
        Path("config.py").write_text(BASE + config)
        observations = tuple(wire.decode(line.encode()) for line in real.ask("observe", **arguments))
        job = replace(job_of("config.py"), observations=observations)
        return check_job(job, RULES, Selection(RULES, Options())), job

    return run


OWN = "type='Own', way={!r}".format
FIXED_NORMS = ", norm_cfg=dict(type='BN', requires_grad=False)"
FINE_TUNE = "model = dict(head=dict(num_classes=5))\n"
RESUME = "resume, load_from = True, {!r}\n".format
FAULTS = {
    "prefix": (backbone(RESNET, "detector.pth"), "error", "set prefix='backbone.'"),
    "nested": (backbone(RESNET, "nested.pth"), "error", "torch.load('nested.pth', 'cpu')['model']"),
    "a backbone's file": (backbone(RESNET) + "load_from = 'resnet.pth'", "error", "give it to model.backbone"),
    "width": (backbone(RESNET.replace("4", "6"), "resnet.pth"), "error", "4x3x7x7 in the file and 6x3x7x7"),
    "architecture": (backbone(RESNET, "linear.pth"), "error", "another architecture"),
    "depth": (backbone(RESNET, "resnet50.pth"), "warning", "another width or depth"),
    "frozen": (backbone(RESNET + ", frozen_stages=4") + "load_from = 'epoch_1.pth'", "error", "backbone is frozen"),
    "frozen norms": (backbone(RESNET + FIXED_NORMS) + "load_from = 'epoch_1.pth'", "warning", "backbone 0% of its"),
    "adapters": (backbone(OWN("adapted"), "linear.pth"), "warning", "backbone 2% of its"),
    "frozen stem": (backbone(RESNET + ", in_channels=4, frozen_stages=0", "resnet.pth"), "error", "backbone.conv1,"),
    "frozen from scratch": (backbone(RESNET + ", frozen_stages=0"), "warning", "and no checkpoint is loaded there"),
    "cached": (backbone(RESNET.replace("4", "6"), "torchvision://resnet18"), "error", "of torchvision://resnet18"),
    "misspelt": (backbone(RESNET, "torchvision://resnet_18"), "error", "did you mean 'torchvision://resnet18'"),
    "too early": (backbone(OWN("too early"), "linear.pth"), "error", "and then overwritten"),
    "filtered": (backbone(OWN("filtered"), "linear.pth"), "error", "nothing of linear.pth loads"),
    "unread": (backbone(OWN("never"), "linear.pth"), "warning", "never loads linear.pth"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_load_that_fails_names_its_cause(judge, name):
    config, severity, words = FAULTS[name]
    (finding,), _ = judge(config)
    assert finding.severity == severity
    assert words in f"{finding.message} {finding.help}"


@pytest.mark.parametrize(
    ("config", "source", "share"),
    [
        (backbone(SWIN + ", convert_weights=True", "swin.pth"), "swin.pth", 1),
        (backbone(RESNET + ", frozen_stages=4", "torchvision://resnet18"), "torchvision://resnet18", 1),
        (backbone(OWN("by hand"), "linear.pth"), "linear.pth", 64 / 72),
        (backbone(RESNET, "linear.pth") + "load_from = 'detector.pth'", "detector.pth", 1),
        (backbone(RESNET) + "load_from = 'detector.pth'\ncustom_hooks = [dict(type='EMAHook')]", "detector.pth", 1),
        (backbone(RESNET + ", frozen_stages=4", "linear.pth") + "load_from = 'https://example.invalid/a.pth'", "", 0),
        (backbone(OWN("never")) + "load_from = 'epoch_1.pth'", "", 0),
    ],
    ids=["renamed", "cached", "by hand", "replaced", "averaged", "replaced by a download", "own and left out"],
)
def test_weights_are_followed_into_the_backbone(judge, config, source, share):
    findings, job = judge(config)
    part = job.observed(Weights)[0].parts[-1]
    assert (findings, part.name) == ([], "backbone")
    assert part.loaded == ({source: round(share * part.values)} if source else {})
    assert part.frozen == (part.values if "frozen" in config else 0)


def test_layers_that_are_fused_after_the_load_keep_their_source(judge):
    findings, job = judge(backbone(RESNET, "resnet.pth") + "custom_hooks = [dict(type='Fuse')]")
    part = job.observed(Weights)[0].parts[-1]
    assert (findings, part.loaded["resnet.pth"]) == ([], pytest.approx(part.values, rel=0.01))


@pytest.mark.parametrize(
    ("config", "words", "outcome"),
    [
        (RESUME("epoch_1.pth"), None, [6, pytest.approx(0.01)]),
        (RESUME("published.pth"), "has no training state", "KeyError"),
        (RESUME("epoch_1.pth") + FINE_TUNE, "into a changed model", "RuntimeError"),
        (RESUME("epoch_1.pth") + "optim_wrapper = dict(paramwise_cfg=dict(bias_lr_mult=2))", "optimiser", "ValueError"),
        (RESUME("epoch_2.pth"), "at epoch 2, and has nothing left", [6, None]),
        (RESUME("best.pth"), "has no optimiser state", [6, pytest.approx(0.001)]),
    ],
    ids=["halfway", "published", "changed head", "other groups", "finished", "best"],
)
def test_resuming_is_judged_as_it_really_goes(judge, real, config, words, outcome):
    findings, _ = judge(config)
    assert [(finding.severity, words in finding.summary) for finding in findings] == [("error", True)] * bool(words)
    code = (
        "runner, rates = runner_of('config.py'), [None]\n"
        "runner.model.head.register_forward_hook(\n"
        "    lambda head, *_: rates.append(runner.optim_wrapper.get_lr()['lr'][0]) if head.training else None)\n"
        "runner.train()\nresult = [runner.iter, rates[-1]]"
    )
    result = real.ask("execute", code=code)
    assert result.startswith(outcome) if isinstance(outcome, str) else result == outcome


def test_resuming_from_a_download_is_not_taken_for_resuming_from_the_work_directory(judge, files):
    (files / "work").mkdir(exist_ok=True)
    latest = files / "work/last_checkpoint"
    latest.write_text(str(files / "epoch_2.pth"))
    findings, _ = judge(RESUME("https://example.invalid/a.pth"))
    latest.unlink()
    assert [(finding.severity, finding.key) for finding in findings] == [("warning", "load_from")]


def test_resuming_undoes_a_new_rate_and_schedule(judge, real):
    changes = "optim_wrapper = dict(optimizer=dict(lr=0.5))\nparam_scheduler = dict(type='LinearLR', end=9)\n"
    (finding,), _ = judge(RESUME("epoch_1.pth") + changes)
    assert finding.details == (
        "the initial rate is 0.01 in the checkpoint, and 0.5 in the config",
        "end is 2 in the checkpoint, and 9 in the config",
    )
    code = "runner = runner_of('config.py')\nrunner.train()\n"
    code += "result = [runner.optim_wrapper.get_lr()['lr'][0], runner.param_schedulers[0].end]"
    assert real.ask("execute", code=code) == [pytest.approx(0.01), 2]


@pytest.mark.parametrize(("checkpoint", "severity"), [("epoch_1.pth", "error"), ("published.pth", "warning")])
def test_a_script_that_turns_resuming_off(judge, checkpoint, severity):
    (finding,), _ = judge(RESUME(checkpoint), edits={"resume": False})
    assert (finding.severity, finding.key) == (severity, "resume")
    assert "--resume" in finding.help


def test_a_new_class_layer_is_a_fault_only_in_a_test(judge):
    assert judge(FINE_TUNE + "load_from = 'reordered.pth'")[0] == []
    (finding,), _ = judge(FINE_TUNE, checkpoint="reordered.pth")
    assert finding.summary == "the layer head.classify doesn't load from reordered.pth"


def test_a_test_needs_the_backbone_of_its_checkpoint(judge):
    assert judge(backbone(RESNET), checkpoint="detector.pth")[0] == []
    (finding,), _ = judge(backbone(RESNET.replace("18", "34")), checkpoint="detector.pth")
    assert finding.severity == "error"
    assert finding.summary == "the layer backbone.layer1.2.conv1 doesn't load from detector.pth"


def test_a_test_compares_the_class_names(judge):
    assert judge("", checkpoint="epoch_2.pth")[0] == []
    (finding,), _ = judge("", checkpoint="reordered.pth")
    assert (finding.rule, finding.severity) == ("checkpoint-classes-differ", "error")
    assert "class 0 is 'road' in the checkpoint and 'sky' in the dataset" in finding.message


def test_a_class_that_needs_its_download_is_not_blamed(dry_run):
    config = BASE + backbone(OWN("by hand"), "https://example.invalid/a.pth")
    report = dry_run(config, {"parts.py": PARTS})
    assert (report.verdict, report.findings) == ("incomplete", [])
    assert "needs weights that the dry run doesn't download" in why_skipped(report)


def test_fix_also_mends_what_the_dry_run_finds(cli, mm3, files, project):
    (project / "parts.py").write_text(PARTS)
    (project / "config.py").write_text(BASE + backbone(RESNET, str(files / "detector.pth")))
    done = cli("config.py", "--fix", "--unsafe-fixes", "--python", mm3, "--ignore", "unused-parameters")
    assert "fixed [checkpoint-not-loaded]" in done.stderr
    assert (done.returncode, "dry run passed" in done.stdout) == (0, True), done.stdout


def test_mmcv_resolves_zoo_names_with_no_download(mm2, project):
    (project / "cache/hub/checkpoints").mkdir(parents=True)
    (project / "cache/hub/checkpoints/resnet18-f37072fd.pth").touch()
    expected = {
        "torchvision://resnet18": "present",
        "torchvision://resnet50": "download",
        "open-mmlab://resnet50_caffe": "download",  # It is deprecated, and stands for another name.
        "open-mmlab://resnet50_v1x": "unknown",
        "mmcls://resnet5": "unknown",
    }
    with Oracle(mm2, SCRIPT) as oracle:
        assert oracle.ask("sort_names", sources=list(expected)) == expected


def test_mmcvs_test_script_is_run_on_the_test_split_alone(dry_run, mm2, files):
    config = f"""
_base_ = '{stock(mm2, "mmseg")}/configs/fcn/fcn_r18-d8_512x1024_80k_cityscapes.py'
model = dict(
    backbone=dict(base_channels=8, stem_channels=8),
    decode_head=dict(in_channels=64, channels=8, num_classes=4),
    auxiliary_head=None)
data = dict(test=dict(
    type='CustomDataset', data_root='sample_configs/data/masks', classes=list('abcd'), img_dir='images/val',
    ann_dir='labels/val'))
optimizer = dict(type='SDG')
"""
    report = dry_run(config, python=mm2, checkpoint=str(files / "linear.pth"), static=True)
    assert only(report).summary.endswith("linear.pth loads into the model")
    assert (statuses(report), Path(report.checked[0].script).name) == (["passed"], "test.py")
