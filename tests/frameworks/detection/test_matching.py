"""Which boxes a stock head learns from, against the loss of the real head."""

import numpy as np
import pytest
from cfglint_rules.shared.objects import model_settings
from oracle import job_of
from support import stock

SHAPES = [(2, 2), (3, 3), (1, 40), (12, 12), (16, 16), (22, 22), (40, 40), (3, 200), (60, 100)]
PLACES = np.random.default_rng(0).uniform(112, 144, (8, 2)).tolist()


@pytest.mark.stack
@pytest.mark.usefixtures("project", "warm_loader")
@pytest.mark.parametrize(
    ("stack", "package", "name", "most_when_missed"),
    [
        ("3", "mmdet", "faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py", 0),
        ("3", "mmdet", "fcos/fcos_r50-caffe_fpn_gn-head_1x_coco.py", 0.5),
        ("3", "mmyolo", "yolov5/yolov5_s-v61_syncbn_fast_8xb16-300e_coco.py", 0),
        ("3", "mmyolo", "yolov8/yolov8_n_syncbn_fast_8xb16-500e_coco.py", 0.5),
        ("2", "mmdet", "atss/atss_r50_fpn_1x_coco.py", 0.5),
    ],
)
def test_real_heads_miss_what_is_said_to_be_missed(stack, package, name, most_when_missed, request):
    python, real = request.getfixturevalue(f"mm{stack}"), request.getfixturevalue(f"real{stack}")
    config = str(stock(python, package) / "configs" / name)
    job = job_of(config, python)
    matcher = job.framework.description.network.heads.matcher(job.config["model"], model_settings(job, "train_cfg"))
    missed = matcher.misses(*np.array(SHAPES, np.float32).T)
    shares = np.array(real.ask("matched_shares", config=config, shapes=SHAPES, places=PLACES))
    assert missed.any() and not missed.all()
    assert shares[missed].max() <= most_when_missed, (missed, shares)
    is_square = np.equal(*np.array(SHAPES).T)  # An untrained YOLOv8 gives a sliver no weight, though it has points.
    assert shares[~missed & is_square].min() > 0, (missed, shares)
