"""The first lines of the configs that the tests of detectors break."""

from pathlib import Path

CONFIGS = Path(__file__).with_name("configs")
CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
VOC = "_base_ = 'sample_configs/voc_retinanet.py'\n"
MMDET2, YOLO, CASCADE_2019 = (f"_base_ = '{CONFIGS / name}.py'\n" for name in ("mmdet2", "yolov8", "cascade_2019"))
MMDET2_TEXT = (CONFIGS / "mmdet2.py").read_text()  # mmcv 1.x can't edit a base in place.
TRAIN_STEPS, VAL_STEPS = (f"_base_.{split}_dataloader.dataset.pipeline" for split in ("train", "val"))
STAGES = "_base_.model.roi_head.bbox_head"
MASK_HEAD = """
model = dict(roi_head=dict(mask_head=dict(
    type='FCNMaskHead', num_classes=3, num_convs=1, in_channels=16, conv_out_channels=8)))
model['roi_head']['mask_roi_extractor'] = _base_.model.roi_head.bbox_roi_extractor
for stage in _base_.model.train_cfg.rcnn:
    stage['mask_size'] = 14
_base_.model.test_cfg.rcnn.mask_thr_binary = 0.5
_base_.train_dataloader.dataset.pipeline[1].with_mask = True
"""


def with_classes(*names):
    return f"train_dataloader = val_dataloader = dict(dataset=dict(metainfo=dict(classes={names!r})))\n"
