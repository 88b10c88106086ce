"""Heads and losses that need more than the small projects of test_faults.py."""

import pytest
from oracle import FrameworkError
from segmenters import MMSEG_1, dataset, masks, sample, write
from support import only, rules_of

WEIGHTED = MMSEG_1 + "model['decode_head']['loss_decode'] = dict(type='CrossEntropyLoss', class_weight=[1.0] * 3)\n"


@pytest.mark.parametrize(
    ("edit", "findings"),
    [
        ("model['auxiliary_head'] = [head, dict(head, type='STDCHead', num_classes=2)]", []),
        ("model['auxiliary_head'] = [head, dict(head, num_classes=2)]", ["error num-classes-mismatch"]),
        ("model['auxiliary_head']['num_classes'] = 150", ["warning num-classes-mismatch"]),
        (
            "model['decode_head'] = dict(type='IterativeDecodeHead', num_stages=1, kernel_generate_head=head,"
            " kernel_update_head=[dict(type='KernelUpdateHead', num_classes=2)])",
            ["warning num-classes-mismatch"],
        ),
        (
            "model.update(type='CascadeEncoderDecoder', num_stages=2,"
            " decode_head=[dict(head, num_classes=19), dict(type='PointHead', num_classes=3)])",
            ["error num-classes-mismatch"],
        ),
        (
            "model['decode_head'] = dict(type='Mask2FormerHead', num_classes=3, out_channels=256,"
            " loss_cls=dict(type='mmdet.CrossEntropyLoss', class_weight=[1.0] * 3))",
            ["error class-weight-length"],
        ),
        ("model['decode_head'] = dict(type='PIDHead', num_classes=3)", ["error mask-not-loaded"]),
    ],
    ids=["STDC", "list", "too large", "K-Net", "PointRend", "Mask2Former", "PIDNet"],
)
def test_heads(check, edit, findings):
    assert rules_of(check(MMSEG_1 + edit, dataset(), ignore=["argument-missing"])) == findings


def test_the_broken_sample(check):
    finding = only(check("_base_ = 'sample_configs/broken/segmenter.py'"))
    assert (finding.rule, finding.line) == ("num-classes-mismatch", 4)


@pytest.mark.parametrize(
    ("hook", "finding"), [("", "warning"), ("default_hooks = dict(visualization=dict(draw=True))", "error")]
)
def test_a_detector_needs_its_palette_only_to_draw(check, hook, finding):
    config = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
    config += "val_dataloader = dict(dataset=dict(metainfo=dict(palette=[(0, 0, 0)])))\n"
    assert rules_of(check(config + hook, select=["palette-mismatch"])) == [f"{finding} palette-mismatch"]


@pytest.mark.parametrize("files", [masks((0, 1, 2, 255)), sample("train/2", (24, 24))], ids=["painted", "padded"])
def test_class_weight_with_ignored_pixels(check, mm3, real, files):
    assert rules_of(check(WEIGHTED, dataset(files), python=mm3)) == ["error class-weight-on-ignored"]
    with pytest.raises(FrameworkError, match="index 255 is out of bounds"):
        real[1].ask("train")


@pytest.mark.parametrize(
    ("line", "is_faulty"),
    [
        ("weights = torch.stack([class_weight[cls] for cls in label\n  ])", True),
        ("weights = class_weight[label[label != ignore_index]]", False),
    ],
    ids=["faulty", "patched"],
)
def test_the_installed_source_decides(check, line, is_faulty):
    source = f"""
from mmseg.registry import MODELS
{line}
@MODELS.register_module()
class CrossEntropyLoss:
    def __init__(self, use_sigmoid=False, class_weight=None, reduction='mean'): ...
@MODELS.register_module()
class FCNHead:
    def __init__(self, num_classes, ignore_index=255, **kwargs): ...
@MODELS.register_module()
class SegDataPreProcessor:
    def __init__(self, seg_pad_val=255, **kwargs): ...
"""
    write({"mmseg/__init__.py": source, "mmseg/version.py": "__version__ = '1.2.2'"})
    assert len(check(WEIGHTED, dataset(), select=["class-weight-on-ignored"]).findings) == is_faulty
