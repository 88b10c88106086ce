"""What a detector's pipeline writes into its semantic maps, against a loss that ignores 7."""

import pytest

MODEL = """
model = dict(roi_head=dict(semantic_head=dict(
    type='FusedSemanticHead', num_ins=5, fusion_level=1, loss_seg=dict(type='CrossEntropyLoss', ignore_index=7))))
"""
MMDET_3 = "default_scope = 'mmdet'\ntrain_dataloader = dict(dataset=dict(type='CocoDataset', pipeline=[dict({})]))"
MMDET_2 = "data = dict(train=dict(type='CocoDataset', img_prefix='', pipeline=[dict({})]))"


@pytest.mark.parametrize(
    ("layout", "step", "written"),
    [
        (MMDET_3, "type='Pad', size_divisor=32", "Pad writes 255"),
        (MMDET_3, "type='Pad', size_divisor=32, pad_val=dict(img=114)", "Pad writes 255"),
        (MMDET_3, "type='Pad', size_divisor=32, pad_val=dict(img=0, seg=7)", None),
        (MMDET_3, "type='Pad', size_divisor=32, padding_mode='reflect'", None),
        (MMDET_3, "type='ShearX', seg_ignore_label=200", "ShearX writes 200"),
        (MMDET_3, "type='ShearX', prob=0.0", None),
        (MMDET_3, "type='LoadPanopticAnnotations'", "LoadPanopticAnnotations writes 255"),
        (MMDET_2, "type='Pad', size_divisor=32, pad_val=dict(img=0, seg=200)", "Pad writes 200"),
        (MMDET_2, "type='Rotate', level=1", "Rotate writes 255"),
        (MMDET_2, "type='LoadPanopticAnnotations'", "LoadPanopticAnnotations writes 255"),
    ],
)
def test_the_label_that_a_step_writes(check, layout, step, written):
    report = check(MODEL + layout.format(step), select=["semantic-void-not-ignored"], data=False)
    expected = [f"FusedSemanticHead ignores 7, but {written} where there is no label"] if written else []
    assert [finding.summary for finding in report.findings] == expected
