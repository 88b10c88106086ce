"""Projects pin releases whose conventions the last one has dropped."""

import pytest
from support import REPOSITORY, only, rules_of

from cfglint.frameworks.builder import description_of

WORKING = (REPOSITORY / "tests/frameworks/detection/configs/mmdet2.py").read_text()
BESIDE = WORKING + "train_cfg, test_cfg = model.pop('train_cfg'), model.pop('test_cfg')\n"
OLD_DETECTOR = """
from mmdet.models import DETECTORS
@DETECTORS.register_module()
class Old:
    def __init__(self, backbone, neck, bbox_head, train_cfg, test_cfg): pass
"""


def test_a_model_gets_the_settings_beside_it(check):
    config = BESIDE + "model['type'] = 'Old'\ncustom_imports = dict(imports=['old'])\n"
    assert rules_of(check(config, {"old.py": OLD_DETECTOR}, data=False)) == []


def test_the_types_beside_the_model_are_checked(check):
    finding = only(check(BESIDE.replace("MaxIoUAssigner", "MaxIoUAsigner"), data=False))
    assert (finding.rule, finding.key) == ("type-unknown", "train_cfg.assigner.type")


@pytest.mark.parametrize(
    ("version", "needs_nms"), [("2.6.0", False), ("2.12.0+3b1c", False), ("2.13.0", True), (None, True)]
)
def test_the_rpn_needs_nms_from_2_13(version, needs_nms):
    needs = description_of("mmdet", 2, version).network.heads.needs["mmdet.RPNHead"]
    assert ("nms" in needs.prediction) == needs_nms
