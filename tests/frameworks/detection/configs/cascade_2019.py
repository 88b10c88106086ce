# A Cascade R-CNN as mmdet 0.6 spelled it, on the sample COCO data: three classes and the background.
model = dict(
    type="CascadeRCNN",
    num_stages=3,
    backbone=dict(type="ResNet", depth=50),
    neck=dict(type="FPN", in_channels=[256, 512, 1024, 2048], out_channels=256, num_outs=4),
    rpn_head=dict(type="RPNHead", in_channels=256, anchor_strides=[4, 8, 16, 32]),
    bbox_roi_extractor=dict(
        type="SingleRoIExtractor",
        roi_layer=dict(type="RoIAlign", out_size=7),
        out_channels=256,
        featmap_strides=[4, 8, 16, 32],
    ),
    bbox_head=[dict(type="SharedFCBBoxHead", num_classes=4) for _ in range(3)],
)
common = dict(
    type="CocoDataset",
    img_prefix="sample_configs/data/coco/images/",
    img_scale=(64, 64),
    img_norm_cfg=dict(mean=[128, 128, 128], std=[64, 64, 64]),
    with_mask=False,
)
data = dict(
    imgs_per_gpu=2,
    workers_per_gpu=0,
    train=dict(**common, ann_file="sample_configs/data/coco/train.json"),
    val=dict(**common, ann_file="sample_configs/data/coco/val.json"),
)
total_epochs = 1
