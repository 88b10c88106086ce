_base_ = "sample_configs/segmenter.py"
model = dict(backbone=dict(in_channels=4), auxiliary_head=dict(num_classes=3), decode_head=dict(ignore_index=0))
train_dataloader = dict(dataset=dict(data_root="/staged/masks"))
val_dataloader = dict(dataset=dict(img_suffix=".png"))
val_evaluator = dict(iou_metrics=["mAP"])
