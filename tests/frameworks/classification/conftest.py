from pathlib import Path

import pytest
from oracle import Oracle

SCRIPT = Path(__file__).with_name("real_classifier.py")
MMCLS = """
model = dict(
    type='ImageClassifier',
    backbone=dict(type='ResNet', depth=18, stem_channels=8, base_channels=8),
    neck=dict(type='GlobalAveragePooling'),
    head=dict(type='LinearClsHead', num_classes=3, in_channels=64, loss=dict(type='CrossEntropyLoss')))
steps = [
    dict(type='LoadImageFromFile', to_float32=True),
    dict(type='Resize', size=(48, 48)),
    dict(type='ImageToTensor', keys=['img']),
]
shared = dict(type='CustomDataset', data_prefix='sample_configs/data/coco/images', classes=['disc', 'square', 'wedge'])
data = dict(
    samples_per_gpu=2,
    workers_per_gpu=0,
    persistent_workers=False,
    train=dict(
        shared,
        ann_file='sample_configs/data/lists/train.txt',
        pipeline=[*steps, dict(type='ToTensor', keys=['gt_label']), dict(type='Collect', keys=['img', 'gt_label'])]),
    val=dict(
        shared, ann_file='sample_configs/data/lists/val.txt', pipeline=[*steps, dict(type='Collect', keys=['img'])]))
evaluation = dict(metric='accuracy', metric_options=dict(topk=(1, )))
optimizer = dict(type='SGD', lr=0.001)
optimizer_config = dict()
lr_config = dict(policy='fixed')
runner = dict(type='EpochBasedRunner', max_epochs=2)
checkpoint_config = None
log_config = dict(interval=100, hooks=[dict(type='TextLoggerHook')])
log_level = 'ERROR'
load_from = resume_from = None
workflow = [('train', 1)]
"""


@pytest.fixture
def mmcls_base(project):
    """`old_classifier.py` is the sample classifier, written for the earlier generation."""
    (project / "old_classifier.py").write_text(MMCLS)


@pytest.fixture(scope="package")
def real(mm3, mm2):
    with Oracle(mm3, SCRIPT) as new, Oracle(mm2, SCRIPT) as old:
        yield {"mmpretrain": new, "mmcls": old}
