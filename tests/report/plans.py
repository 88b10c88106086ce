"""Hand-made observations of a job like RTMDet's: 300 epochs of 50 iterations on 2 GPUs."""

import math
from dataclasses import replace

from cfglint.guest.observations.clock import StageChange, Timeline
from cfglint.guest.observations.schedule import Rates, Schedule
from cfglint.guest.observations.weights import PartWeights, Weights


def rate_at(time):
    if time <= 1000:
        return 0.004 * max(time, 1) / 1000
    return 0.0002 + 0.0019 * (1 + math.cos(math.pi * max(time - 7500, 0) / 7499))


CURVE = [(time, rate_at(time)) for time in [*range(0, 15_000, 50), 14_999]]
SCHEDULE = Schedule(2, 15_000, 50, 2, 7500, 16, 256, logged=Rates(0.004, 0.004, 0.0002, 1000, 14_999, CURVE))
TIMELINE = Timeline(
    iterations=15_000,
    epoch_length=50,
    stages=[StageChange(14_000, ["the pipeline"], "PipelineSwitchHook", ["custom_hooks", 1])],
    validations=[50 * epoch for epoch in [*range(10, 280, 10), *range(280, 301)]],
    checkpoints=list(range(500, 15_001, 500)),
    kept=3,
    checkpoint_bytes=400_000_000,
    best_bytes=100_000_000,
    is_complete=True,
)
WEIGHTS = Weights(
    [
        PartWeights("backbone", [], 20_000_000, {"coco.pth": 20_000_000}, frozen=5_000_000),
        PartWeights("neck", [], 3_000_000, {}, download="torchvision://resnet50"),
        PartWeights("bbox_head", [], 2_000_000, {"coco.pth": 1_999_000}),
        PartWeights("aux_head", [], 1500, {}),
    ]
)


def observed(job, *observations):
    return replace(job, gpus=2, observations=observations or (SCHEDULE, WEIGHTS, TIMELINE))
