import pytest

from cfglint.frameworks.recognition import identify, known_packages
from cfglint.source.releases import FRAMEWORKS

DETECTION_DATA = {"train": {"img_prefix": "images/"}}


@pytest.mark.parametrize(
    "values, expected",
    [
        ({"default_scope": "mmocr", "train_dataloader": {}}, ("mmocr", 3)),
        ({"model": {"type": "mmseg.EncoderDecoder"}}, ("mmseg", 3)),
        ({"model": {"type": "Mine"}}, ("mmengine", 3)),
        ({"data": DETECTION_DATA}, ("mmdet", 2)),
        ({"model": {"bbox_roi_extractor": {}}, "data": {**DETECTION_DATA, "imgs_per_gpu": 2}}, ("mmdet", 1)),
        ({"model": {"roi_head": {}}, "data": {**DETECTION_DATA, "imgs_per_gpu": 2}}, ("mmdet", 2)),
        ({"model": {"type": "OrientedRCNN"}, "data": DETECTION_DATA}, ("mmrotate", 2)),
        ({"model": {"keypoint_head": {}}, "data": DETECTION_DATA}, ("mmpose", 2)),
        ({"model": {"decode_head": {}}, "data": {"train": {"type": "MultiImageMixDataset"}}}, ("mmseg", 2)),
        ({"data": {"train": {"data_prefix": "images/"}}}, ("mmcls", 2)),
        ({"model": {"type": "Mine"}, "data": {"train": {"data_prefix": "images/"}}}, ("mmcv", 2)),
    ],
)
def test_a_config_tells_its_package_and_era(values, expected):
    assert identify(values) == expected


def test_each_framework_of_the_catalogue_has_a_folder():
    assert set(FRAMEWORKS) <= set(known_packages())
