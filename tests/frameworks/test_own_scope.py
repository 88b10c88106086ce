"""A project that registers its classes under a scope of its own, on top of a framework's."""

import segmenters
from support import rules_of

PACKAGE = {
    "changes/__init__.py": "",
    "changes/registry.py": """
from mmengine.registry import MODELS as ROOT, Registry
MODELS = Registry('model', parent=ROOT, locations=['changes.models'])
""",
    "changes/models.py": """
from mmseg.models import EncoderDecoder
from changes.registry import MODELS

@MODELS.register_module()
class Siamese(EncoderDecoder): ...
""",
}


def test_its_class_counts_are_checked_as_the_frameworks(check):
    config = segmenters.MMSEG_1.replace("default_scope = 'mmseg'", "default_scope = 'changes'")
    for name in "FCNHead", "ResNet", "SegDataPreProcessor", "BaseSegDataset", "IoUMetric", "PackSegInputs":
        config = config.replace(f"'{name}'", f"'mmseg.{name}'")
    config += "model['type'] = 'Siamese'\nmodel['decode_head']['num_classes'] = 5\n"
    report = check(config, PACKAGE, data=False)
    assert report.checked[0].framework.startswith("mmseg")
    assert [rule.split()[1] for rule in rules_of(report)] == ["num-classes-mismatch"]
