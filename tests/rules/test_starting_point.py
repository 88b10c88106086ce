"""Frozen layers that stay random, and what resuming undoes. What the rules judge of a dry run is made by hand here."""

from dataclasses import replace

import pytest
from oracle import job_of

from cfglint.engine.plugins import load_built_in
from cfglint.plugin import Load, PartWeights, Resumed, Schedule, Weights

CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
RULES = load_built_in().rules


@pytest.fixture
def judge(project, warm_loader):
    def run(rule, config, *observations, **changes):
        (project / "config.py").write_text(config)
        return list(RULES[rule].check(replace(job_of("config.py"), observations=observations, **changes)))

    return run


FROZEN = CASCADE + "model = dict(backbone=dict(frozen_stages=1, norm_eval=True))\n"
BACKBONE = PartWeights("backbone", ["model", "backbone"], 100, {}, 10, 10, None, ["backbone.conv1.weight"])


def test_frozen_stages_with_no_checkpoint(judge):
    [problem] = judge("checkpoint-not-loaded", FROZEN, Weights([BACKBONE]))
    assert problem.severity == "warning"
    assert problem.fix.assign == {("model", "backbone", "frozen_stages"): -1, ("model", "backbone", "norm_eval"): False}
    assert judge("checkpoint-not-loaded", FROZEN, Weights([replace(BACKBONE, download="torchvision://resnet50")])) == []
    assert judge("checkpoint-not-loaded", FROZEN, Weights([BACKBONE]), Schedule(1, 4, 2, 1, 4, 2)) == []


RESUMED = Resumed(Load("e4.pth", ["load_from"], "", {}, {}, epoch=4, iteration=40), [], 4, 36, True, [], [], True)
STEPS = {"begin": [0], "end": [12], "milestones": [8, 11], "gamma": [0.1]}
COSINE = {"begin": [25], "end": [360], "T_max": [335]}
CONVERTED = "type='CosineAnnealingLR', convert_to_iter_based=True, begin=2.55"


@pytest.mark.parametrize(
    ("scheduler", "saved", "details"),
    [
        ("type='MultiStepLR', milestones=[24, 33]", STEPS, ["milestones is 8 and 11 in the checkpoint, and 24 and 33"]),
        ("type='MultiStepLR', milestones=[8, 11], end=36", STEPS, []),
        ("type='PolyLR'", {"end": [12]}, ["end is 12 in the checkpoint, and 36"]),
        (CONVERTED + ", T_max=33.5", COSINE, []),
        (CONVERTED + ", T_max=20", COSINE, ["T_max is 33.5 in the checkpoint, and 20"]),
        ("type='LinearLR', by_epoch=False, end=10", {"end": [30]}, []),
    ],
    ids=["milestones", "only longer", "implied end", "converted", "converted and changed", "over"],
)
def test_a_scheduler_that_has_changed_since_the_checkpoint(judge, scheduler, saved, details):
    config = CASCADE + f"train_cfg = dict(max_epochs=36)\nparam_scheduler = [dict({scheduler})]\n"
    problems = judge("resume-invalid", config, replace(RESUMED, saved_schedulers=[saved]))
    assert [detail for one in problems for detail in one.details] == [f"{words} in the config" for words in details]


@pytest.mark.parametrize(("gpus", "keys"), [(None, []), (4, []), (2, ["optim_wrapper.optimizer.lr"])])
def test_a_rate_that_follows_the_gpus(judge, gpus, keys):
    config = CASCADE + "auto_scale_lr = dict(enable=True, base_batch_size=16)\n"
    problems = judge("resume-invalid", config, replace(RESUMED, saved_rates=[0.04], rates=[0.01]), gpus=gpus)
    assert [problem.at.key for problem in problems] == keys


def test_an_average_that_is_left_in_the_file(judge):
    config = "model = dict(type='YOLOX')\noptimizer = dict(type='SGD')\nrunner = dict(type='EpochBasedRunner')\n"
    config += "custom_hooks = [dict(type='ExpMomentumEMAHook')]\n"
    [problem] = judge("resume-invalid", config, replace(RESUMED, added_later=["ema_backbone_conv1_weight"]))
    assert problem.fix.assign == {("custom_hooks", 0, "resume_from"): "e4.pth"}
    assert judge("resume-invalid", config, RESUMED) == []
