"""What makes a large model quick on a CPU hides none of its faults."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import REPOSITORY, only

UNET = """
_base_ = 'sample_configs/segmenter.py'
model = dict(
    backbone=dict(_delete_=True, type='UNet', base_channels=2),
    decode_head=dict(in_channels=2, in_index=4, channels=2),
    auxiliary_head=None,
)
_base_.val_dataloader.dataset.pipeline.insert(1, dict(type='Resize', scale=({width}, 512)))
"""


def hold_to_real_layers(python):
    command = [python, "-B", Path(__file__).with_name("real_lightening.py"), REPOSITORY / "cfglint/guest"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen, changed = json.loads(done.stdout), []
    for name, real in seen["real"].items():
        folded = seen["folded"][name]
        assert folded == {**real, "scale": pytest.approx(real["scale"], rel=0.2)}, name
        assert real["keeps nan"], name
        assert "needed for gradient" in real["in place"], name
        changed += [name] * (folded != real)
    assert changed == ["conv", "channels last", "transposed", "linear"]
    assert seen["scripted"] == [2, 512, 6, 5]
    assert seen["sides"] == [100, 255, 128, 257, 341, 512]
    assert seen["drawn"] == pytest.approx([1, 2, 512], abs=0.1)
    whole, hollow, spared = seen["saved"]["sizes"]
    assert hollow < whole / 100
    assert hollow + spared == pytest.approx(whole, abs=256)
    assert seen["saved"]["same"] == ["weight", "bias", "tied", "other"]
    return seen


def test_folded_layers_on_torch_1_13(mm2):
    loaded, folded = hold_to_real_layers(mm2)["attention"]
    assert (loaded["is exact"], loaded["gradients"]) == (True, [True] * 3)
    assert "split" in loaded["other levels"]
    assert folded == {**loaded, "is exact": False, "scale": pytest.approx(loaded["scale"], rel=0.2)}


@pytest.mark.torch
def test_folded_layers_on_current_torch():
    hold_to_real_layers(sys.executable)


def test_a_size_that_the_backbone_refuses_is_refused_though_it_gets_smaller_images(dry_run):
    finding = only(dry_run(UNET.format(width=513)))
    assert finding.severity == "error"
    assert "(512, 513) should be divisible" in finding.summary
