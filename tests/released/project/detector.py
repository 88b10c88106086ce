_base_ = "sample_configs/cascade_rcnn.py"
_base_.model.roi_head.bbox_head[1].num_classes = 2
model = dict(neck=dict(in_channels=[8, 16, 32, 128]))
val_evaluator = dict(metric="segm")
default_hooks = dict(checkpoint=dict(type="CheckpointHook", save_best="mIoU"))
load_from = "absent.pth"
