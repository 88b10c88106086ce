"""Small mmseg projects for the tests: six training images of 32 x 32 and two for validation, in three classes."""

import io
from pathlib import Path

import numpy as np
from PIL import Image
from support import drawing

NAMES = [f"train/{number}" for number in range(6)] + ["val/6", "val/7"]
MODEL = """
classes = ('background', 'crop', 'weed')
head = dict(type='FCNHead', num_classes=3, in_index=0, in_channels=4, channels=4, num_convs=1)
model = dict(
    type='EncoderDecoder',
    backbone=dict(type='ResNet', depth=18, stem_channels=4, base_channels=4, num_stages=1, strides=(1,),
                  dilations=(1,), out_indices=(0,)),
    decode_head=dict(head),
    auxiliary_head=dict(head),
    test_cfg=dict(mode='whole'))
"""
MMSEG_1 = (
    MODEL
    + """
default_scope = 'mmseg'
model['data_preprocessor'] = dict(type='SegDataPreProcessor', mean=[0] * 3, std=[255] * 3, size=(32, 32))
train_steps = [dict(type='LoadImageFromFile'), dict(type='LoadAnnotations'), dict(type='PackSegInputs')]
val_steps = [dict(step) for step in train_steps]
train = dict(type='BaseSegDataset', metainfo=dict(classes=classes), pipeline=train_steps,
             data_prefix=dict(img_path='images/train', seg_map_path='masks/train'))
val = dict(type='BaseSegDataset', metainfo=dict(classes=classes), pipeline=val_steps,
           data_prefix=dict(img_path='images/val', seg_map_path='masks/val'))
train_dataloader = dict(batch_size=2, sampler=dict(type='DefaultSampler', shuffle=False), dataset=train)
val_dataloader = dict(batch_size=1, sampler=dict(type='DefaultSampler', shuffle=False), dataset=val)
val_evaluator = dict(type='IoUMetric')
optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.01))
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=1)
val_cfg = dict(type='ValLoop')
"""
)
MMSEG_0 = (
    MODEL
    + """
train_steps = [dict(type='LoadImageFromFile', to_float32=True), dict(type='LoadAnnotations'),
               dict(type='DefaultFormatBundle'), dict(type='Collect', keys=['img', 'gt_semantic_seg'], meta_keys=())]
val_steps = [dict(type='LoadImageFromFile', to_float32=True),
             dict(type='MultiScaleFlipAug', img_scale=None, img_ratios=[1.0], transforms=[
                 dict(type='Resize'), dict(type='ImageToTensor', keys=['img']), dict(type='Collect', keys=['img'])])]
train = dict(type='CustomDataset', classes=classes, img_dir='images/train', ann_dir='masks/train', pipeline=train_steps)
val = dict(type='CustomDataset', classes=classes, img_dir='images/val', ann_dir='masks/val', pipeline=val_steps)
data = dict(samples_per_gpu=2, workers_per_gpu=0, persistent_workers=False, train=train, val=val)
optimizer = dict(type='SGD', lr=0.01)
optimizer_config = dict()
lr_config = dict(policy='fixed')
runner = dict(type='IterBasedRunner', max_iters=3)
evaluation = dict(interval=3, metric='mIoU', pre_eval=True)
checkpoint_config = log_config = resume_from = load_from = None
log_level = 'ERROR'
workflow = [('train', 1)]
"""
)


def encoded(picture, kind="PNG", **options):
    stream = io.BytesIO()
    picture.save(stream, kind, **options)
    return stream.getvalue()


def photo(size=(32, 32), orientation=1, mode="RGB", kind="JPEG"):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encoded(drawing(size, mode), kind, exif=exif)


def mask(values=(0, 1, 2), size=(32, 32), mode=None, kind="PNG", dtype=np.uint8):
    """Upright stripes, one for each value."""
    stripes = np.array(values, dtype)[np.arange(size[0]) * len(values) // size[0]]
    picture = Image.fromarray(np.tile(stripes, (size[1], 1)))
    return encoded(picture.convert(mode) if mode else picture, kind)


def masks(*arguments, under="", suffix=".png", **options):
    return {f"masks/{name}{suffix}": mask(*arguments, **options) for name in NAMES if name.startswith(under)}


def sample(name, size):
    return {f"images/{name}.jpg": photo(size), f"masks/{name}.png": mask(size=size)}


def dataset(changes=None):
    """The files of the project. A change to None removes one."""
    files = {**{f"images/{name}.jpg": photo() for name in NAMES}, **masks(), **(changes or {})}
    return {name: content for name, content in files.items() if content is not None}


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
